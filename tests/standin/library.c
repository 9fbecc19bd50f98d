/* A stand-in for libWalabotAPI.so. NEW is 1 for generation 1.2, and 0 for 1.0.
 *
 * It refuses calls out of order, and hands out one buffer that each call overwrites. A fault is
 * on while a file of its name is in the root folder; those marked * remove their file.
 *
 *   unplugged        no device is listed, and a scan finds it gone
 *   no-permission    it is listed nowhere and does not open, as without the udev rule
 *   internal-error   set-up fails, as SDK 1.2.2 does on some systems
 *   chatter          set-up prints on stdout, as native libraries do
 *   creator          a model that gives no raw signals
 *   calibrating *    the first scans come while the library calibrates itself, and are junk
 *   usb-error *      one scan fails
 *   unlisted-code *  one scan fails with a code that the wrapper's table lacks
 *   hang *, crash *  one scan never returns, or kills the process
 *
 * Another process that is connected, even a suspended one, holds the device.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAX_PAIRS = 160, MAX_SAMPLES = 8192 };
enum { NO_DATA = 11, USB_READ = 12, WENT_DOWN = 17, NOT_FOUND = 19, BAD_PROFILE = 22, GENERAL = 24 };
enum { LOADED, SET_UP, CONNECTED, CONFIGURED, STARTED, SCANNED };

typedef struct { int txAntenna, rxAntenna; } AntennaPair;
typedef struct { int pairs, samples; double step; AntennaPair pair[MAX_PAIRS]; } Layout;
typedef void (*Feeder)(int profile, Layout *layout, double *traces);

static const char UID[] = "STANDIN-0042";
static char root[2048], error[256];
static Feeder feed;
static Layout layout;
static double traces[MAX_PAIRS * MAX_SAMPLES], times[MAX_SAMPLES];
static int state, profile, calibrating, lock = -1;

static const char *path(const char *name) {
    static char joined[2200];
    snprintf(joined, sizeof joined, "%s/%s", root, name);
    return joined;
}

static int is_on(const char *fault) { return access(path(fault), F_OK) == 0; }
static int strikes(const char *fault) { return unlink(path(fault)) == 0; }
static int absent(void) { return is_on("unplugged") || is_on("no-permission"); }

static void note(const char *prefix, const char *call) {
    FILE *log = fopen(path("calls.log"), "a");
    if (!log) return;
    fprintf(log, "%s%s\n", prefix, call);
    fclose(log);
}

static int fail(const char *call, int code, const char *text) {
    snprintf(error, sizeof error, "%s: %s", call, text);
    return NEW ? 1 : code;
}

#define CALL (__func__ + sizeof "Walabot_" - 1)
#define FAIL(code, text) return fail(CALL, code, text)
#define NEED(lowest, highest) \
    if (state < (lowest) || state > (highest)) { note("OUT OF ORDER ", CALL); FAIL(GENERAL, "Out of order"); }
#define BECOME(next) state = (next); note("", CALL); return 0

void StandIn_Attach(const char *folder, Feeder feeder) {
    snprintf(root, sizeof root, "%s", folder);
    feed = feeder;
}

const char *Walabot_GetErrorString(void) { return error; }

#if NEW
int Walabot_Initialize(const char *configFile) {
#else
int Walabot_SetSettingsFolder(const char *folder) {
#endif
    NEED(LOADED, LOADED);
    if (is_on("internal-error")) FAIL(GENERAL, "Internal error: Type 1");
    if (is_on("chatter")) puts("The stand-in is set up.");
    fflush(stdout);
    BECOME(SET_UP);
}

#if NEW
int Walabot_Clean(void) { NEED(SET_UP, SET_UP); BECOME(LOADED); }
#endif

int Walabot_GetInstrumentsList(int length, char *buffer) {
    NEED(SET_UP, SCANNED);
    snprintf(buffer, length, "%s", absent() ? "" : UID);
    return 0;
}

static int open_device(const char *uid) {
    if (absent() || strcmp(uid, UID)) return 0;
    lock = open(path("device.lock"), O_CREAT | O_RDWR, 0600);
    return flock(lock, LOCK_EX | LOCK_NB) == 0 || (close(lock), 0);
}

int Walabot_Connect(const char *uid) {
    NEED(SET_UP, SET_UP);
    if (!open_device(uid)) FAIL(NOT_FOUND, "No available devices have been found");
    BECOME(CONNECTED);
}

int Walabot_ConnectAny(void) {
    NEED(SET_UP, SET_UP);
    if (!open_device(UID)) FAIL(NOT_FOUND, "No available devices have been found");
    BECOME(CONNECTED);
}

int Walabot_Disconnect(void) { NEED(CONNECTED, CONFIGURED); close(lock); BECOME(SET_UP); }

const char *Walabot_GetVersion(void) { return state >= CONNECTED ? "stand-in" : ""; }

int Walabot_SetProfile(int wanted) {
    NEED(CONNECTED, CONFIGURED);
    if (wanted != 0x10000 && wanted != 0x20000 && wanted != 0x20001) FAIL(BAD_PROFILE, "Invalid profile");
    profile = wanted;
    BECOME(CONFIGURED);
}

int Walabot_Start(void) {
    NEED(CONFIGURED, CONFIGURED);
    calibrating = strikes("calibrating") ? 4 : 0;
    BECOME(STARTED);
}

int Walabot_Stop(void) {
    NEED(STARTED, SCANNED);
    state = CONFIGURED;
    if (absent()) FAIL(WENT_DOWN, "USB device went down");
    BECOME(CONFIGURED);
}

int Walabot_GetStatus(int *status, double *percent) {
    *percent = 0;
    *status = state < STARTED ? (state >= CONNECTED) + NEW : (calibrating ? 4 : 3) + NEW;
    return 0;
}

int Walabot_Trigger(void) {
    NEED(STARTED, SCANNED);
    if (absent()) FAIL(WENT_DOWN, "USB device went down");
    if (strikes("usb-error")) FAIL(USB_READ, "USB read failure");
    if (strikes("unlisted-code")) FAIL(0x40007, "Unknown error");
    if (strikes("crash")) raise(SIGKILL);
    if (strikes("hang")) for (;;) pause();
    feed(profile, &layout, traces);
    for (int i = 0; i < layout.samples; i++) times[i] = i * layout.step;
    if (calibrating && --calibrating)
        for (int i = 0; i < layout.pairs * layout.samples; i++) traces[i] = 1;
    state = SCANNED;
    return 0;
}

int Walabot_GetAntennaPairs(AntennaPair **pairs, int *count) {
    NEED(SCANNED, SCANNED);
    *pairs = layout.pair;
    *count = layout.pairs;
    return 0;
}

int Walabot_GetSignal(int tx, int rx, double **signal, double **time, int *count) {
    static double buffer[MAX_SAMPLES];
    NEED(SCANNED, SCANNED);
    if (is_on("creator")) FAIL(NO_DATA, "Raw signals are not supported");
    for (int i = 0; i < layout.pairs; i++) {
        if (layout.pair[i].txAntenna != tx || layout.pair[i].rxAntenna != rx) continue;
        *signal = memcpy(buffer, traces + i * layout.samples, layout.samples * sizeof *buffer);
        *time = times;
        *count = layout.samples;
        return 0;
    }
    FAIL(7, "Invalid antenna pair");
}

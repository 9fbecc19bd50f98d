import pytest

from clearecho.nodes.viewer import QT_PACKAGES
from clearecho.stream.bus.publisher import Publisher


@pytest.fixture(scope="package")
def qt(x_server):
    reason = f"needs the system packages {QT_PACKAGES}"
    widgets = pytest.importorskip("PySide6.QtWidgets", reason=reason, exc_type=ImportError)
    from clearecho.nodes.viewer.theme import apply_theme

    app = widgets.QApplication(["test", "-platform", "xcb", "-display", x_server])
    apply_theme(app)
    yield app
    app.shutdown()  # or the end of the X server would end this process


@pytest.fixture
def look(qt, display, monkeypatch):
    """Open the real window in this process, and get a user to work it."""
    from clearecho.nodes.viewer.app import refresh_timer
    from clearecho.nodes.viewer.window import Window
    from screen import User

    opened, raised = [], []
    monkeypatch.setattr("sys.excepthook", lambda _, error, __: raised.append(error))

    def close():
        while opened:
            window, timer = opened.pop()
            timer.stop()
            window.close()
            window.let_go()
            window.deleteLater()

    def look(bus="default", connect=None):
        close()
        window = Window(bus, connect)
        opened.append((window, refresh_timer(window)))
        window.show()
        return User(window)

    yield look
    close()
    assert not raised  # Qt would only have printed them


@pytest.fixture
def show(look):
    """A window with no chain behind it, and a function that has it show a frame."""
    user = look()
    with Publisher("denoised") as publisher:

        def show(frame):
            user.until(
                lambda: publisher.send(frame) or (user.frame and user.frame.header == frame.header)
            )
            return user

        show.publisher = publisher
        yield show

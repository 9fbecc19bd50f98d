"""What the window makes of known frames, from a publisher with no supervisor."""

import time

import numpy as np
import pytest
from msgspec.structs import replace

from clearecho.nodes.viewer.layout import layout_file
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.colours import LEVELS, RANGES, SOURCE_COLOURS
from clearecho.stream.messages import Track, Tracks
from spots import spot

USUAL = ["Frontal view", "Range over time", "Range profile", "Top view"]


def visible(user):
    return [title for title, panel in user.panels.items() if panel.isVisible()]


def at(user, plot, x, y):
    place = plot.point(x, y).toPoint()
    return user.sees(plot.canvas)[place.y(), place.x()]


def test_each_source_has_its_own_word_and_colour(show):
    labels = {"live": "LIVE", "simulated": "SIMULATED", "replay": "REPLAY of recorded data"}
    for source, label in labels.items():
        user = show(spot(source))
        assert user.strip.startswith(f"{label} |")
        assert user.window.windowTitle().startswith(label)
        assert bytes(user.sees(user.window.strip)[1, 1].tolist()).hex() in SOURCE_COLOURS[source]
        assert user.panels["Frontal view"].plots[2].isVisible() == (source == "simulated")
    assert "no supervisor" in user.strip
    assert "latency" not in user.strip  # the frames say that their clock is not ours
    assert not user.window.controls.record.isEnabled()


def test_echoes_are_drawn_where_the_axes_and_the_cursor_say(show):
    user = show(spot("live"))
    image, denoised, _ = user.panels["Frontal view"].plots
    assert user.brightest(image) == pytest.approx((30, -15), abs=1)
    assert user.brightest(denoised) == pytest.approx((-24, 21), abs=1)
    assert user.brightest(user.panels["Range over time"].plots[0]) == pytest.approx((0, 2), abs=0.1)
    for panel in user.panels.values():
        for plot in filter(lambda plot: plot.isVisible(), panel.plots):
            view = plot.x_axis.linkedView()
            assert view.sceneBoundingRect().getRect() == pytest.approx(
                plot.canvas.geometry().getRect(), abs=1.5
            )
            assert np.allclose(view.viewRange(), (plot.x_span, plot.y_span))

    user.point(image.canvas, image.point(30, -15).toPoint())
    said = user.until(user.window.read_out.text)
    assert "azimuth +30°   elevation -15°   range 2.00 m   image 1.00 (0.0 dB)" in said
    assert "denoised 0.00" in said
    profile = user.panels["Range profile"].plots[0]
    user.point(profile.canvas, profile.point(2, -60).toPoint())
    user.until(lambda: user.window.read_out.text() == "range 2.00 m   echo -39.9 dB")


def test_the_scales(show):
    level = np.full((31, 31), 10 ** (-15 / 20), np.float32)
    user = show(spot("live", image=level, denoised=np.ones_like(level)))
    panel = user.panels["Frontal view"]
    image, denoised, _ = panel.plots
    assert at(user, image, 0, 0) == pytest.approx(LEVELS[45], abs=2)
    user.press("d")
    user.until(lambda: panel.bar.label == "level (dB)")
    assert at(user, image, 0, 0) == pytest.approx(LEVELS[128], abs=3)
    user.click_button("Colour by range")
    user.until(lambda: (panel.bar.label, panel.bar.span) == ("range (m)", (0, 4)))
    assert at(user, denoised, 0, 0) == pytest.approx(RANGES[128], abs=3)
    assert at(user, image, 0, 0) == pytest.approx(RANGES[128] / 2, abs=3)


def test_the_waterfall_keeps_time_and_leaves_gaps_dark(show):
    for time_s in (0, 0.5, 1):
        show(spot("live", time_s=time_s))
    spot("live")  # lost on the way
    user = show(spot("live", time_s=6))
    plot = user.panels["Range over time"].plots[0]
    assert [at(user, plot, -ago_s, 2).sum() > 300 for ago_s in (7, 5.5, 3)] == [False, True, False]
    show(spot("live", time_s=3))  # as after a seek back
    assert [at(user, plot, -ago_s, 2).sum() > 300 for ago_s in (5.5, 2.5)] == [False, True]


def test_tracks_and_their_trails_are_drawn_in_metres(show):
    with Publisher("tracks") as publisher:
        for time_s, x_m in enumerate((-1.0, 0.0, 1.0)):
            frame = spot("live", time_s=float(time_s))
            person = Track(id=0, position_m=(x_m, 0.0, 2.5), velocity_m_per_s=(1.0, 0.0))
            tracks, user = Tracks(header=frame.header, tracks=(person,)), show(frame)
            user.until(lambda: publisher.send(tracks) or user.window.shown.beside)  # noqa: B023
    plot = user.panels["Top view"].plots[0]
    assert at(user, plot, 1, 2.5).tolist() == [0x56, 0xB4, 0xE9]
    red, _, blue = user.sees(plot.canvas).T
    assert np.argwhere(blue - red > 50)[:, 0].min() == pytest.approx(plot.point(-1, 0).x(), abs=2)


def test_a_stream_with_no_angles_shows_what_it_has(show):
    user = show(spot("live", aperture=None, image=None, denoised=None, peak_range_m=None))
    assert visible(user) == ["Range over time", "Range profile"]
    show(spot("live"))
    assert visible(user) == USUAL


def test_frames_a_little_under_a_second_old_are_grey_and_say_since_when(show):
    before_s = time.time()
    frame = spot("live", age_s=0.85)
    times = {time.strftime("%H:%M:%S", time.localtime(t - 0.85)) for t in (before_s, time.time())}
    user = show(frame)
    assert user.strip.startswith("NO FRAMES SINCE")
    assert "was LIVE" in user.strip
    image = user.panels["Frontal view"].plots[0]
    assert image.notice[-8:] in times
    assert np.ptp(user.sees(image.canvas), axis=2).max() < 50
    show(spot("live"))
    assert np.ptp(user.sees(image.canvas), axis=2).max() > 200


def test_one_refresh_skips_a_backlog(show):
    user = show(spot("live"))
    drawn, draw = [], user.window.board.draw
    user.window.board.draw = lambda moment: (drawn.append(moment), draw(moment))
    backlog = [spot("live") for _ in range(200)]
    for frame in backlog:
        show.publisher.send(frame)
    user.until(lambda: user.frame.header == backlog[-1].header)
    assert len(drawn) < 50


def test_names_stay_text_and_do_not_widen_the_window(show):
    frame = spot("live", note="<h1>" + "x" * 1000, denoised=None)
    user = show(spot("live"))
    size = user.window.size(), user.window.strip.size()
    show(replace(frame, header=replace(frame.header, sensor="<b>hall</b><br>")))
    user.until(lambda: "<b>hall</b>" in user.strip)
    assert (user.window.size(), user.window.strip.size()) == size


def test_the_layout_is_remembered_and_can_be_reset(look):
    user = look()
    first_px = user.panels["Frontal view"].height()
    user.press("d", "ctrl+3")
    user.until(user.window.board.docks[user.panels["Range profile"]].isHidden)
    user.drag_lower_edge(user.panels["Frontal view"], -100)
    user.until(lambda: user.panels["Frontal view"].height() == first_px - 100)

    user = look()
    assert user.window.look.decibels
    assert not user.panels["Range profile"].isVisible()
    assert user.panels["Frontal view"].height() == pytest.approx(first_px - 100, abs=20)
    user.choose("Panels", "Reset the layout")
    user.until(user.panels["Range profile"].isVisible)
    user.until(lambda: abs(user.panels["Frontal view"].height() - first_px) < 20)


@pytest.mark.parametrize("text", ["{", '{"hidden": 3}', '{"docks": "AAAA", "geometry": "AAAA"}'])
def test_a_damaged_layout_gives_the_default(look, text):
    layout_file().parent.mkdir()
    layout_file().write_text(text)
    assert visible(look()) == USUAL

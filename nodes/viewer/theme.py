"""A dark look, whatever the desktop's, so that faint echoes show."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QLabel, QSizePolicy

BACKGROUND, RAISED, GREY = "#15171c", "#23262e", "#4a4f57"
TEXT, FAINT, ACCENT, ALARM = "#e3e6ec", "#98a0ad", "#f9c52c", "#c62f3b"

_SHEET = f"""
QDockWidget::title {{ background: {RAISED}; padding: 3px 8px; }}
QMainWindow::separator {{ background: {BACKGROUND}; width: 4px; height: 4px; }}
QToolBar {{ border: none; spacing: 3px; padding: 2px 4px; }}
QToolButton {{ padding: 3px 6px; border-radius: 3px; }}
QToolButton:hover {{ background: {GREY}; }}
QToolButton:checked {{ background: #3b5f9b; }}
QToolButton#qt_toolbar_ext_button {{ background: {FAINT}; padding: 0; }}
QToolButton::menu-indicator {{ image: none; }}
"""


def apply_theme(app: QApplication) -> None:
    app.setStyle("Fusion")
    palette, role = QPalette(QColor(RAISED), QColor(BACKGROUND)), QPalette.ColorRole
    for text in (role.WindowText, role.ButtonText, role.Text):
        palette.setColor(text, TEXT)
        palette.setColor(QPalette.ColorGroup.Disabled, text, "#626975")
    palette.setColor(role.Base, RAISED)
    palette.setColor(role.Highlight, "#3b7fdb")
    app.setPalette(palette)
    app.setStyleSheet(_SHEET)


def plain_label(*, elastic: bool = False) -> QLabel:
    """A label that never reads markup. An `elastic` one can't widen the window with its text."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    if elastic:
        label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label

"""Buttons, keys and file dialogs, made alike."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QFileDialog, QMenu, QToolBar, QToolButton, QWidget


def add_action(
    owner: QWidget,
    text: str,
    keys: str,
    does: Callable[[bool], object],
    *,
    tip: str = "",
    checkable: bool = False,
) -> QAction:
    """`does` is told whether the action is now checked. `keys` are separated by spaces."""
    action = QAction(text, owner, checkable=checkable)
    action.setShortcuts([QKeySequence(key) for key in keys.split()])
    action.setToolTip((tip or text) + f"  ({keys.partition(' ')[0]})" * bool(keys))
    action.triggered.connect(lambda: does(action.isChecked()))
    owner.addAction(action)
    return action


def add_menu(bar: QToolBar, text: str) -> tuple[QAction, QMenu]:
    """A button that drops down a menu."""
    menu = QMenu(f"{text} ▾", bar)
    bar.addAction(menu.menuAction())
    button = bar.widgetForAction(menu.menuAction())
    assert isinstance(button, QToolButton)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return menu.menuAction(), menu


def ask_for_file(
    parent: QWidget, title: str, kinds: str, then: Callable[[Path], object], new: str = ""
) -> None:
    """Frames go on meanwhile. To save, suggest a `new` name: the dialog asks before replacing."""
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if new:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(new).suffix)
        dialog.selectFile(new)
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.open()

"""`keys`: who may connect to this host's gateway."""

import socket

import click

from clearecho.stream.errors import UserError, log


@click.group()
def keys() -> None:
    """Pair two hosts: `keys show` on the one that connects, then `keys allow` on the other."""


@keys.command()
def show() -> None:
    """Print this user's public key. The key pair is made if there is none."""
    from clearecho.stream.bus import keys

    key = keys.to_text(keys.own_keys().public)
    log.info("On the host with the gateway, run `clearecho keys allow` with this key:")
    click.echo(key)


@keys.command()
@click.argument("key")
@click.option("--control", is_flag=True, help="Let it steer the chain, not only watch.")
@click.option("--note", default="", help="Whose key it is.")
def allow(key: str, control: bool, note: str) -> None:
    """Let a key connect from now on, and print the address to connect to."""
    from clearecho.stream.bus import keys

    keys.set_right(keys.from_text(key), "control" if control else "watch", note)
    log.info("Allowed. On the other host, give --connect this address:")
    click.echo(f"{keys.to_text(keys.own_keys().public)}@{socket.gethostname()}")


@keys.command()
@click.argument("key")
def revoke(key: str) -> None:
    """Shut a key out. If it is connected, its frames stop within seconds."""
    from clearecho.stream.bus import keys

    if keys.right_of(keys.from_text(key)) is None:
        raise UserError("That key is not allowed here. `clearecho keys list` shows those that are.")
    keys.set_right(keys.from_text(key), None)


@keys.command("list")
def list_keys() -> None:
    """List the allowed keys."""
    from clearecho.stream.bus import keys

    for row in keys.allowed():
        click.echo("  ".join(row).rstrip())

"""The client's commands and their flags. Each imports its work only when it runs."""

from app.cli.remote import history, links, logins, paths, transfers

COMMANDS = (
    logins.login,
    logins.logout,
    paths.spaces,
    paths.ls,
    paths.du,
    transfers.put,
    transfers.get,
    transfers.check,
    paths.mv,
    paths.rm,
    links.share,
    history.rewind,
)
GROUPS = {"trash": history.trash, "versions": history.versions}

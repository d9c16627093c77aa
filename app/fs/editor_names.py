"""The names that editors and file managers give to their own files.

The patterns are narrow on purpose: what matches is kept only briefly. So `*.tmp`, `*.bak` and
`*~` are not among the temporaries, since people keep files of their own under such names.
"""

import re
from pathlib import PurePosixPath

from app.fs.paths import TreePath

_TEMPORARY = re.compile(
    r"""
      ~\$.+ | \.~lock\..+\# | \.\#.+ | .+\.dwl2?       # Office, LibreOffice, Emacs, AutoCAD: in use
    | \.?~WR[A-Z]\w{4}(\.tmp)?                        # Word
    | (?=\d*[A-F])[0-9A-F]{8}\.tmp                     # Excel, but not a date
    | (ppt|ps)[0-9A-F]{3,4}\.tmp | lu\d\w{4,14}\.tmp   # PowerPoint, Photoshop and LibreOffice
    | \..+\.sw[opx] | 4913 | \..+\.kate-swp            # Vim and Kate
    | \.goutputstream-\w{6} | .+___jb_(tmp|old|bak)___ # GNOME and JetBrains
    | \._.+ | \.DS_Store | Thumbs\.db                  # Finder and Explorer
    """,
    re.VERBOSE,
)
_WORK_FOLDER = re.compile(r".+\.sb-[0-9a-f]{8}-\w{6}|\.TemporaryItems")
"""macOS writes a new version into one of these, under the document's own name."""
_BACKUP_ENDING = re.compile(r"~|\.~\d+~|\.bak", re.IGNORECASE)


def is_temporary(path: TreePath) -> bool:
    return bool(_TEMPORARY.fullmatch(path[-1]) or any(map(_WORK_FOLDER.fullmatch, path)))


def is_backup_of(backup: str, name: str) -> bool:
    """Whether an editor would keep the earlier content of `name` under that name."""
    starts = (each for each in (name, PurePosixPath(name).stem) if backup.startswith(each))
    return any(_BACKUP_ENDING.fullmatch(backup, len(start)) for start in starts)

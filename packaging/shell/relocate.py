"""relocate.py TOOLCHAIN LICENCES FILE...: readies copies of conda-forge's libraries for other machines."""

import json
import re
import shutil
import sys
from pathlib import Path


def use_system_settings(file: Path, toolchain: bytes) -> None:
    """conda wrote its own folder into the paths of fonts.conf, X11's Compose tables, D-Bus's socket and so on.

    Settings and data are then the machine's own, and plugins are none. Slashes keep each string's length.
    """

    def replace(match: re.Match[bytes]) -> bytes:
        prefix = {b"/etc": b"", b"/var": b"", b"/share": b"/usr"}.get(match[1], b"/nonexistent")
        return prefix.rjust(len(toolchain), b"/")

    file.write_bytes(re.sub(re.escape(toolchain) + rb"(?=(/\w+|))", replace, file.read_bytes()))


def copy_licences(toolchain: Path, names: set[str], licences: Path) -> None:
    libraries = {f"lib/{path.resolve().name}" for name in names if (path := toolchain / "lib" / name).exists()}
    for file in toolchain.glob("conda-meta/*.json"):
        record = json.loads(file.read_text())
        if libraries.isdisjoint(record["files"]):
            continue
        terms, target = Path(record["extracted_package_dir"], "info/licenses"), licences / record["name"]
        if terms.exists():
            shutil.copytree(terms, target, dirs_exist_ok=True)
        else:
            target.write_text(f"{record['name']} {record['version']}: {record['license']}\n")


def main() -> None:
    toolchain, licences, *files = map(Path, sys.argv[1:])
    for file in files:
        use_system_settings(file, bytes(toolchain))
    copy_licences(toolchain, {file.name for file in files}, licences)


if __name__ == "__main__":
    main()

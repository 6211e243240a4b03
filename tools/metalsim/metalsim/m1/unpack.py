"""Unpacks Debian's Mesa and LLVM under build/m1. Nothing is installed on the system.

The mirror is DEBIAN_MIRROR, or else the one that this machine's apt uses.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from .toolchain import FOLDER, LIBRARIES, LLVM_VERSION, ROOT, VERSION_FILE

# The oldest Debian release whose backported Mesa can mock Apple's GPU (drm-shim).
RELEASE = "trixie"
BACKPORTS = f"{RELEASE}-backports"
MESA = "mesa-opencl-icd"
PACKAGES = [
    *(MESA, "mesa-drm-shim"),
    *(f"{name}-{LLVM_VERSION}" for name in ("clang", "llvm", "llvm-spirv")),
]
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
APT = FOLDER / "apt"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def mirror() -> str:
    if chosen := os.environ.get("DEBIAN_MIRROR"):
        return chosen
    system = platform.freedesktop_os_release()
    if system["ID"] == "debian":
        fields = "--format=$(REPO_URI) $(RELEASE) $(COMPONENT)"
        sources = output_of("apt-get", "indextargets", "--no-release-info", fields)
        for uri, *suite in map(str.split, sources.splitlines()):
            if suite == [system.get("VERSION_CODENAME"), "main"]:
                return uri
    sys.exit("This machine's apt has no Debian mirror. Set DEBIAN_MIRROR to one's URL.")


def download() -> list[Path]:
    """Uses a private, empty apt state, so that every dependency is downloaded too."""
    source = f"deb [arch=amd64 signed-by={KEYRING}] {mirror()}"
    for folder in ("lists/partial", "archives/partial", "empty"):
        (APT / folder).mkdir(parents=True)
    (APT / "status").touch()
    (APT / "sources.list").write_text(
        f"{source} {RELEASE} main\n{source} {BACKPORTS} main\n"
    )
    settings = {
        "Dir::Etc::SourceList": APT / "sources.list",
        "Dir::Etc::SourceParts": APT / "empty",
        "Dir::State": APT,
        "Dir::State::Status": APT / "status",
        "Dir::Cache": APT,
        "Acquire::Languages": "none",
        "APT::Update::Error-Mode": "any",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    output_of(*apt, "update")
    options = ["--download-only", "--no-install-recommends", "-t", BACKPORTS]
    output_of(*apt, "install", *options, *PACKAGES)
    return sorted(APT.glob("archives/*.deb"))


def relocate() -> None:
    """Makes the one absolute path inside Mesa relative to ROOT, where Mesa runs.

    The doubled slash keeps the length of the string, and so of the binary.
    """
    library = (LIBRARIES / "libRusticlOpenCL.so.1").resolve()
    library.write_bytes(
        library.read_bytes().replace(b"/usr/lib/clc/spirv", b"usr/lib/clc//spirv")
    )


def main() -> None:
    if VERSION_FILE.exists():
        return
    if platform.machine() != "x86_64":
        sys.exit("Mesa's M1 compiler is set up for x86-64 Linux only.")
    if not (shutil.which("apt-get") and KEYRING.exists()):
        sys.exit("This needs the packages apt and debian-archive-keyring.")
    print(f"Unpacking Mesa and LLVM into {FOLDER}", flush=True)
    shutil.rmtree(FOLDER, ignore_errors=True)
    try:
        for package in download():
            output_of("dpkg-deb", "--extract", package, ROOT)
        [mesa] = APT.glob(f"archives/{MESA}_*.deb")
        version = output_of("dpkg-deb", "--field", mesa, "Version")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed. DEBIAN_MIRROR can name another mirror.")
    relocate()
    shutil.rmtree(APT)
    VERSION_FILE.write_text(version.partition("-")[0])


if __name__ == "__main__":
    main()

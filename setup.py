"""Has the Makefile build the extension and the command, and setuptools pack them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Command, Extension, setup
from setuptools.command.build_ext import build_ext

# Objects are built for one Python, so each has its own folder.
BUILD = Path("build", "pip", sys.implementation.cache_tag)


def make(target: str, destination: str) -> None:
    """Builds a file of the build folder, and copies it."""
    # A make that runs pip would otherwise pass on its own variables.
    environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MAKELEVEL")}
    variables = [f"BUILD={BUILD}", "SANITIZE=", f"HOST_PYTHON={sys.executable}"]
    subprocess.run(["make", *variables, BUILD / target], check=True, env=environment)
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(BUILD / target, destination)


class BuildExtension(build_ext):
    def build_extension(self, extension: Extension) -> None:
        make("python/_native.so", self.get_ext_fullpath(extension.name))


class BuildCommand(Command):
    """Installs the program itself, so that `tenq` starts no interpreter."""

    def initialize_options(self) -> None:
        self.build_dir = None

    def finalize_options(self) -> None:
        self.set_undefined_options("build", ("build_scripts", "build_dir"))

    def get_source_files(self) -> list[str]:
        return []

    def run(self) -> None:
        make("tenq", f"{self.build_dir}/tenq")


setup(
    version=re.search(r'TQ_VERSION "(.*)"', Path("include/tenq.h").read_text())[1],
    ext_modules=[Extension("tenq._native", sources=[])],
    scripts=["tenq"],
    cmdclass={"build_ext": BuildExtension, "build_scripts": BuildCommand},
    options={"build": {"build_base": str(BUILD / "setuptools")}},
)

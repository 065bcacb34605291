"""Builds the Cython extensions. The metadata is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

sys.path.insert(0, str(Path(__file__).parent))
from isa.constants import cython_declarations

CHECKED = os.environ.get("NEUROMACHINE_CHECKED") == "1"
# Cython finds a module's declarations by its import name, so the sources are staged under it.
STAGE = Path("build/cython-checked" if CHECKED else "build/cython")
PACKAGE = STAGE / "neuromachine/ext"
# Integers wrap as the machine's do, and no CPU fuses roundings that another keeps apart. Nothing
# reads errno or the floating-point flags, and loops vectorise only if they need not be kept.
FLAGS = ["-O3", "-g0", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
# The engine is one large unit. By default GCC stops inlining before it has reached the hot paths,
# and packs pairs of counters into vectors at a loss.
OWN_FLAGS = {
    "engine": [
        "--param=inline-unit-growth=200",
        "--param=max-inline-insns-single=5000",
        "--param=large-function-growth=2000",
        "-fno-plt",
        "-fno-tree-slp-vectorize",
    ]
}
SANITIZER = ["-O1", "-g1", "-fsanitize=address", "-fno-omit-frame-pointer"] if CHECKED else []


def stage(path: Path, text: str) -> None:
    """Write only what changed, so that unchanged modules are not rebuilt."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


stage(PACKAGE.parent / "__init__.py", "")
stage(PACKAGE / "__init__.py", "")
stage(PACKAGE / "opcodes.pxd", cython_declarations())
for pattern in ("*.pyx", "*.pxd", "*.pxi"):
    for source in Path("ext").rglob(pattern):
        stage(PACKAGE / source.relative_to("ext"), source.read_text(encoding="utf-8"))

extensions = [
    Extension(
        f"neuromachine.ext.{source.stem}",
        [str(PACKAGE / source.name)],
        extra_compile_args=FLAGS + (SANITIZER or OWN_FLAGS.get(source.stem, [])),
        extra_link_args=SANITIZER,
    )
    for source in sorted(Path("ext").glob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
setup(
    ext_modules=cythonize(extensions, include_path=[str(STAGE)], compiler_directives=directives),
    options={"build_ext": {"parallel": True}},
)

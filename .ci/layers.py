"""Checks that a folder of the birdsong crate uses only those before it, and never lib.rs."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "crates/birdsong/src"
LAYERS = [
    "sound",
    "corpus",
    "augment",
    "features",
    "learn",
    "systems",
    "batch",
    "identify",
    "cluster",
    "spot",
    "transcribe",
    "discover",
    "measure",
    "survey",
    "evaluation",
    "store",
    "events",
]


def faults(path: Path, layer: int) -> list[str]:
    """What the code of one file, without its comments and tests, must not use."""
    code = re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])
    used = re.findall(r"\bcrate::(\w+|\{)", code)
    return [
        name for name in used if name in LAYERS[layer + 1 :] or not name[0].islower()
    ]


found = [
    f"{path}: uses crate::{name}"
    for layer, folder in enumerate(LAYERS)
    for path in sorted((SOURCE / folder).rglob("*.rs"))
    if not {"tests", "tests.rs"} & set(path.relative_to(SOURCE).parts)
    for name in faults(path, layer)
]
sys.exit("\n".join(found) or None)

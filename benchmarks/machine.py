"""The machine and the commit that a figure was measured with."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch


def machine(device: torch.device) -> str:
    # A virtual machine gives one name to several generations, which family and model tell apart.
    facts = dict(re.findall(r"^(.+?)\t+: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    processor = f"{name} with {os.cpu_count()} cores"
    return f"{torch.cuda.get_device_name()}, {processor}" if device.type == "cuda" else processor


def origin_of(results: Path) -> dict[str, str]:
    """Return the commit of the checkout that holds `results`, and this machine's name."""
    command = ["git", "-C", str(results), "rev-parse", "--short", "HEAD"]
    commit = subprocess.check_output(command, text=True).strip()
    return {"commit": commit, "machine": machine(torch.device("cpu"))}


def origins(runs: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the line that gives the commit and the processor of each named run in a table."""
    names: dict[str, dict[str, list[str]]] = {}
    for name, run in runs.items():
        names.setdefault(run["machine"], {}).setdefault(run["commit"], []).append(name)
    sentences = []
    for processor, at_commit in names.items():
        groups = (f"{', '.join(group)} at commit {commit}" for commit, group in at_commit.items())
        sentences.append(f"On {processor}: {'; '.join(groups)}.")
    return " ".join(sentences)

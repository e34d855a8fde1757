"""The name of the machine that a figure was measured on."""

import os
import platform
import re
from pathlib import Path

import torch


def machine(device: torch.device) -> str:
    # A virtual machine gives one name to several generations, which family and model tell apart.
    facts = dict(re.findall(r"^(.+?)\t+: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    processor = f"{name} with {os.cpu_count()} cores"
    return f"{torch.cuda.get_device_name()}, {processor}" if device.type == "cuda" else processor

"""Where torch models run."""

import torch

from eafe.errors import InputError


def check_device(name: str) -> None:
    """Refuse a device that this machine or this build of torch does not have."""
    try:
        torch.zeros(1, device=name).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"The device {name!r} cannot be used: {reason}.") from None

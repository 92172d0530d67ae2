from typing import Annotated

import typer

from gfsbench.cli.common import print_table


def command(
    time: Annotated[bool, typer.Option("--time", help="Also time the main operations.")] = False,
) -> None:
    """Show library versions, devices and selected kernels, and check each GPU."""
    from gfsbench.ops import diagnosis
    from gfsbench.utils.machine import get_core_count

    print_table("Versions", ["Software", "Version"], diagnosis.get_versions().items())
    devices = diagnosis.list_devices()
    usable_devices = []
    for device in devices:
        description = diagnosis.describe_device(device)
        print()
        print_table(f"Device {device}", ["Property", "Value"], description.items())
        if diagnosis.CHECK_ERROR_KEY not in description:
            usable_devices.append(device)
    if all(device.type == "cpu" for device in devices):
        print("\ntorch detects no CUDA or ROCm GPU. Other GPUs, such as Apple's, are not used.")
    if not time:
        return
    thread_count = get_core_count()
    print(f"\nOne forward and backward pass on {diagnosis.WORKLOAD}. CPU threads: {thread_count}.")
    for device in usable_devices:
        timings = diagnosis.time_operations(device, thread_count)
        rows = [
            (name, f"{1000 * selected_seconds:.2f}", f"{1000 * reference_seconds:.2f}")
            for name, (selected_seconds, reference_seconds) in timings.items()
        ]
        print()
        print_table(
            f"Time on {device}, in ms", ["Operation", "Selected kernels", "Reference (torch)"], rows
        )

"""What the settings are built on: run ids, dataset specs, and which settings a run uses."""

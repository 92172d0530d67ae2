"""Neural models: the backbones, the architectures, plug-in adapters and the GFS network."""

"""The named datasets: catalog, download, file formats and generators."""

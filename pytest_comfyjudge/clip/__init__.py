"""The CLIP backbone and the aesthetic head. The only importer of torch."""

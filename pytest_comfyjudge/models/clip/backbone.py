# MOVED
from ..clip_backbone import ClipBackbone

Backbone = ClipBackbone
get_backbone = ClipBackbone.shared

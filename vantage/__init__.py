"""What NDFT and ViewSeg share. Importing this package does not import torch."""

import os

__version__ = "0.4.0"

# timm fetches weights through huggingface_hub, which reads this when it is first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# ONNX Runtime reads this as it starts. Its `disable_telemetry_events` comes too late for the first event.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

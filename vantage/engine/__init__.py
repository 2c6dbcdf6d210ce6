"""Config, precision, phases, checkpoints, distributed start, training and evaluation."""

"""What a method's net costs, for the columns beside its scores."""

import numpy as np
import torch

from unmurk.complexity import measure
from unmurk.evaluation.methods import COST_SIDE, Cost
from unmurk.inference.restorer import load
from unmurk.support.devices import processor_name
from unmurk.support.timing import best_seconds


def measure_cost(weights: str, device: torch.device) -> Cost:
    restorer = load(weights, device=device, mode="whole")
    counts = measure(restorer.net, COST_SIDE, COST_SIDE)
    image = np.random.default_rng(0).integers(0, 256, (COST_SIDE, COST_SIDE, 3), dtype=np.uint8)
    if device.type == "cuda":
        processor = torch.cuda.get_device_name(device)
    else:
        processor = f"{torch.get_num_threads()} thread(s) of {processor_name()}"
    return Cost(counts.parameters, counts.multiply_adds.total(), best_seconds(lambda: restorer(image)), processor)

"""What a model costs: parameters, arithmetic and time."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from capsjax.inference.ensemble import Ensemble
from capsjax.nn.capsules import CapsuleHead
from capsjax.training.batches import model_inputs

TIMED_CLIPS = 32
TIMED_REPEATS = 100


def parameter_count(ensemble: Ensemble) -> int:
    """Of one model."""
    return sum(leaf[0, 0].size for leaf in jax.tree.leaves(ensemble.weights.variables["params"]))


def inference_costs(ensemble: Ensemble) -> dict[str, dict[str, float]]:
    """Parameters, and FLOPs and seconds for a clip one window long: `model` and its `capsules`."""
    weights = jax.tree.map(lambda leaf: leaf[0, 0], ensemble.weights)
    variables, transform = weights.variables, weights.transform
    shape = (TIMED_CLIPS, ensemble.trainer.recipe.window, len(transform.mean))
    frames = jax.random.normal(jax.random.key(0), shape)
    inputs = model_inputs(transform, frames, jnp.ones(shape[:2], bool))
    forward = partial(ensemble.module.apply, train=False)
    costs = {"model": _costs(forward, variables, *inputs)}
    heads = []

    def find_head(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, CapsuleHead) and context.method_name == "__call__":
            ones = [np.ones(arg.shape, arg.dtype) for arg in args]
            heads.append((context.module.clone(parent=None), context.module.path, ones))
        return call(*args, **kwargs)

    with nn.intercept_methods(find_head):
        jax.eval_shape(lambda: forward(variables, *inputs))
    for head, path, ones in heads[:1]:
        params = variables["params"]
        for name in path:
            params = params[name]
        costs["capsules"] = _costs(head.apply, {"params": params}, *ones)
    return costs


def matrix_flops(jaxpr: core.Jaxpr) -> int:
    """Multiplications and additions in matrix products. XLA's own count sees a loop only once."""
    total = 0
    for step in jaxpr.eqns:
        if step.primitive.name == "dot_general":
            (summed, _), _ = step.params["dimension_numbers"]
            left, result = (variable.aval.shape for variable in (step.invars[0], step.outvars[0]))  # type: ignore[attr-defined]
            total += 2 * math.prod(result) * math.prod(left[axis] for axis in summed)
        inner = sum(map(matrix_flops, core.jaxprs_in_params(step.params)))
        total += inner * step.params.get("length", 1)
    return total


def _costs(function: Callable[..., Any], *arguments: Any) -> dict[str, float]:
    compiled, arguments = jax.jit(function), jax.device_put(arguments)
    seconds = []
    for _ in range(TIMED_REPEATS):
        started = time.perf_counter()
        jax.block_until_ready(compiled(*arguments))
        seconds.append(time.perf_counter() - started)
    return {
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(arguments[0]["params"])),
        "flops": matrix_flops(compiled.trace(*arguments).jaxpr.jaxpr) // TIMED_CLIPS,
        "seconds": min(seconds) / TIMED_CLIPS,  # a median of such short spans varies twofold
    }

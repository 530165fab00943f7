from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from capsjax.features.transform import Transform
from capsjax.training.batches import shuffled, training_batch
from capsjax.training.state import Clips, Part

UNCHANGED = Transform(np.zeros(5), np.ones(5), None)


def test_an_epoch_shows_every_clip_and_no_padding():
    part = Part(jnp.array([4, 8, 15, 16, 23, 99, 99]), jnp.int32(5))
    first, second = (np.array(shuffled(jax.random.key(seed), part, 4)) for seed in (0, 1))
    assert first.shape == (2, 4) and sorted(first.ravel()[:5]) == [4, 8, 15, 16, 23]
    assert 99 not in first and (first != second).any()


def test_a_window_is_a_stretch_of_its_own_clip(toy):
    clips = jax.device_put(toy.folds[0].clips)
    batch = jax.device_get(
        training_batch(jax.random.key(0), clips, jnp.arange(23), UNCHANGED, toy.trainer.recipe)
    )
    offsets = set()
    for index, (frames, mask) in enumerate(zip(batch.frames, batch.mask, strict=True)):
        clip = toy.store.clip(index)
        offset = clip[:, 0].tolist().index(frames[0, 0])
        np.testing.assert_array_equal(frames[mask], clip[offset : offset + 16])
        assert mask.sum() == min(len(clip), 16) and not frames[~mask].any()
        offsets.add(offset)
    assert len(offsets) > 3


def test_only_variants_of_the_chosen_clips_are_drawn(toy):
    starts = jnp.arange(6).reshape(3, 2)
    frames = jnp.repeat(jnp.arange(6.0)[:, None], 5, axis=1)
    clips = Clips(frames, starts, jnp.ones_like(starts), jnp.arange(3), jnp.eye(3))
    recipe = replace(toy.trainer.recipe, window=1)
    batch = training_batch(jax.random.key(0), clips, jnp.ones(23, int), UNCHANGED, recipe)
    assert set(np.unique(batch.frames)) == {2, 3}

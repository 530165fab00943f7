"""Capsule maths and masked layers, as free functions under thin Flax modules."""

from capsjax.nn.attention import MultiHeadAttention, attend
from capsjax.nn.blocks import ConvBlock, DenseBlock, ResidualBlock
from capsjax.nn.capsules import CapsuleHead, ClassCapsules, PrimaryCapsules
from capsjax.nn.losses import margin_loss
from capsjax.nn.masking import masked, masked_mean, mean_and_deviation, pool_steps, stack_steps
from capsjax.nn.recurrent import GRU, LSTM
from capsjax.nn.routing import route
from capsjax.nn.squash import length, squash

__all__ = [
    "GRU",
    "LSTM",
    "CapsuleHead",
    "ClassCapsules",
    "ConvBlock",
    "DenseBlock",
    "MultiHeadAttention",
    "PrimaryCapsules",
    "ResidualBlock",
    "attend",
    "length",
    "margin_loss",
    "masked",
    "masked_mean",
    "mean_and_deviation",
    "pool_steps",
    "route",
    "squash",
    "stack_steps",
]

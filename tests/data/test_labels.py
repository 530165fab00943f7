from pathlib import Path

import pytest

from capsjax.data.corpus import Clip, Corpus
from capsjax.data.labels import as_known, same_class


def corpus_of(labels):
    clips = (
        Clip(str(n), Path(), x, votes=dict.fromkeys(labels, 1.0)) for n, x in enumerate(labels)
    )
    return Corpus("toy", tuple(clips))


@pytest.mark.parametrize(
    ("labels", "known", "merges", "expected"),
    [
        ("anger,joy,sadness,calm", "angry,happy,sad", [], "angry,happy,sad,calm"),
        ("angry,happy,fear", "anger,happiness,fearful", [], "anger,happiness,fearful"),
        ("joy,happy", "happy,joy", [], "joy,happy"),
        ("excitement,joy", "happy,sad", ["happy+excited", "sad+gone"], "happy,happy"),
        ("a bit sad,c++", "very angry,c++", ["very angry+a bit sad", "c++"], "very angry,c++"),
        ("wut,freude", "angry,happy", ["Anger+Wut"], "angry,freude"),
        ("elated", "happy", ["happy+excited", "excited+elated"], "happy"),
        ("frustrated", "angry,sad", ["sad+frustrated", "angry+frustrated"], "angry"),
    ],
)
def test_labels_take_the_runs_names(labels, known, merges, expected):
    corpus = as_known(corpus_of(labels.split(",")), known.split(","), merges)
    assert [clip.label for clip in corpus.clips] == expected.split(",")


def test_votes_follow_and_each_renaming_is_noted():
    corpus = as_known(corpus_of(["joy", "excited", "sad"]), ["happy", "sad"], ["happy+excited"])
    assert corpus.clips[0].votes == {"happy": 2, "sad": 1}
    assert corpus.notes == ("'excited' counts as 'happy'.", "'joy' counts as 'happy'.")


def test_only_synonyms_are_the_same_class():
    assert same_class("Anger", "angry") and same_class("joy", "happiness")
    assert not same_class("happy", "excited") and not same_class("calm", "neutral")

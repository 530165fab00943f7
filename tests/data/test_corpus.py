from dataclasses import replace
from pathlib import Path

import pytest

from capsjax.data.corpus import Clip, Corpus, choose_classes, choose_speakers, clip_ids, speaker_key
from capsjax.errors import CapsjaxError

ROWS = [("d", "c++", "4"), ("c", "calm", "4"), ("b", "neutral", "03"), ("a", "angry", "03")]
CORPUS = Corpus("toy", tuple(Clip(id, Path(id), label, speaker) for id, label, speaker in ROWS))


def labels(corpus):
    return [(clip.id, clip.label) for clip in corpus.clips]


def test_clips_are_sorted_and_unique():
    assert [clip.id for clip in CORPUS.clips] == ["a", "b", "c", "d"]
    with pytest.raises(CapsjaxError, match="several clips called 'a'"):
        Corpus("toy", CORPUS.clips + CORPUS.clips[:1])


def test_classes_are_chosen_and_merged():
    chosen = choose_classes(CORPUS, ("Neutral+calm", "c++"))
    assert labels(chosen) == [("b", "neutral"), ("c", "neutral"), ("d", "c++")]
    assert choose_classes(CORPUS, ()) == choose_speakers(CORPUS, ()) == CORPUS


def test_a_class_is_chosen_by_a_synonym_and_votes_follow():
    clips = (
        replace(c, votes={"neutral": 2.0, "calm": 3.0, "angry": 1.0, "c++": 4.0})
        for c in CORPUS.clips
    )
    chosen = choose_classes(replace(CORPUS, clips=tuple(clips)), ("anger", "neutral+calm"))
    assert chosen.classes == ("anger", "neutral")
    assert chosen.clips[0].votes == {"neutral": 5, "anger": 1}
    assert [clip.id for clip in chosen.dropped] == ["d"]


@pytest.mark.parametrize("name", ["03", "3", "3.0"])
def test_a_speaker_is_chosen_by_any_spelling(name):
    chosen = choose_speakers(CORPUS, (name,))
    assert labels(chosen) == [("a", "angry"), ("b", "neutral")]
    assert [clip.id for clip in chosen.dropped] == ["c", "d"]


def test_spellings_of_one_person_share_a_key_and_no_others_do():
    people = [
        ["Anna", "anna", " ANNA ", "Ａｎｎａ", "Anna."],
        ["3", "03", "3.0", "３"],
        ["Actor_03", "actor 3", "Actor3", "actor.03"],
        ["", "Unknown", "N/A", "nan", "?", "-", "None", "#N/A", "-1"],
        *([name] for name in ("30", "0", "1.1", "1.10", "1.01", "1_11", "11_1", "Nan", "Ana")),
    ]
    keys = [set(map(speaker_key, names)) for names in people]
    assert [len(found) for found in keys] == [1] * len(people)
    assert len(set().union(*keys)) == len(people)
    assert keys[3] == {""}


def test_a_column_has_one_spelling_for_each_value():
    cells = ["Male", "male", "male", "NA"]
    clips = (replace(c, columns={"sex": x}) for c, x in zip(CORPUS.clips, cells, strict=True))
    corpus = replace(CORPUS, clips=tuple(clips))
    assert corpus.column("sex") == ("male", "male", "male", "")
    assert (corpus.column_names, corpus.column("sentence")) == (("sex",), ("",) * 4)


@pytest.mark.parametrize(
    ("choose", "names", "message"),
    [
        (choose_classes, ("angry+cross",), "no class 'cross'; it has 'angry'"),
        (choose_classes, ("calm", "neutral+calm"), "'calm' is chosen twice"),
        (choose_speakers, ("30",), "no speaker '30'; it has '03', '4'"),
    ],
)
def test_a_wrong_choice_is_named(choose, names, message):
    with pytest.raises(CapsjaxError, match=message):
        choose(CORPUS, names)


@pytest.mark.parametrize("root", ["/here", "/some/where/else"])
def test_ids_say_only_what_tells_files_apart(root):
    expected = {
        "deep/down/one.wav": "one",
        "x/a.wav": "x/a",
        "y/a.wav": "y/a",
        "a.wav": "a",
        "x/b.wav": "b.wav",
        "x/b.flac": "b.flac",
        "cafe\u0301.wav": "caf\u00e9",
    }
    paths = {Path(root, name): id for name, id in expected.items()}
    assert clip_ids(paths) == paths

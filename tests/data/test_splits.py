import json
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsjax.data.corpus import Clip, Corpus, choose_classes, leave_out
from capsjax.data.sources import open_corpus
from capsjax.data.splits import (
    SplitConfig,
    default_kind,
    inner_folds,
    make_split,
    shared_speakers,
    unknown_speakers,
    write_split,
)
from capsjax.data.tables import read_table
from capsjax.errors import CapsjaxError


def toy(speakers=10, sentences=4):
    grid = product(range(speakers), range(sentences), ["angry", "happy", "sad"])
    clips = (Clip(f"{s}{t}{label}", Path(), label, f"s{s}", f"t{t}") for s, t, label in grid)
    return Corpus("toy", tuple(clips))


def changed(corpus, where=lambda clip: True, **fields):
    clips = (replace(clip, **fields) if where(clip) else clip for clip in corpus.clips)
    return replace(corpus, clips=tuple(clips))


def values(split, role, field, fold=0, corpus=None):
    return Counter(getattr((corpus or TOY).clips[i], field) for i in split.indices(fold, role))


def saved(folder, split):
    write_split(folder / "split.csv", TOY, split)
    return SplitConfig(str(folder / "split.csv"))


TOY = toy()
IDS = [clip.id for clip in TOY.clips]
CONFIGS = [
    SplitConfig("speaker"),
    SplitConfig("speaker", folds=4),
    SplitConfig("speaker-text"),
    SplitConfig("random"),
    SplitConfig("random", folds=7),
]


@pytest.mark.parametrize(("asked", "tested"), [(None, 2), (4, 4)])
def test_a_speaker_hold_out_keeps_people_whole(asked, tested):
    split = make_split(TOY, SplitConfig(test_speakers=asked), (), validation=True)
    sides = [values(split, role, "speaker") for role in ("test", "validation", "train")]
    assert [list(side.values()) for side in sides] == [[12] * tested, [12], [12] * (9 - tested)]
    assert shared_speakers(TOY, split) == (0, tested)


def test_a_random_hold_out_is_a_stratified_tenth_and_admits_its_shared_speakers():
    split = make_split(TOY, SplitConfig("random"), (), validation=True)
    for role in ("test", "validation"):
        assert sorted(values(split, role, "label").values()) in ([4, 4, 4], [3, 4, 4])
    tested = len(values(split, "test", "speaker"))
    assert shared_speakers(TOY, split) == (tested, tested)


def test_emodb_has_the_papers_54_test_clips(real_data):
    split = make_split(open_corpus(real_data / "emodb"), SplitConfig("random"))
    assert len(split.indices(0, "test")) == 54


def test_speaker_text_shares_neither_speakers_nor_sentences():
    split = make_split(TOY, SplitConfig("speaker-text"), (), validation=True)
    for role, field in product(("train", "validation"), ("speaker", "sentence")):
        assert not values(split, role, field) & values(split, "test", field)
    assert Counter(split.roles[0]) == {"test": 12, "validation": 6, "train": 42, "unused": 60}


@pytest.mark.parametrize(("kind", "sizes"), [("speaker", [36, 36, 24, 24]), ("random", [30] * 4)])
def test_folds_are_balanced_and_test_every_clip_once(kind, sizes):
    tested = make_split(TOY, SplitConfig(kind, folds=4), (), validation=True).roles == "test"
    assert (tested.sum(axis=0) == 1).all()
    assert tested.sum(axis=1).tolist() == sizes


@pytest.mark.parametrize("config", CONFIGS)
def test_only_the_split_seed_moves_the_test_side(config):
    def tested(corpus, config, validation):
        return (make_split(corpus, config, (), validation).roles == "test").tolist()

    reordered = replace(TOY, clips=TOY.clips[::-1])
    assert tested(TOY, config, False) == tested(reordered, config, True)
    assert tested(TOY, config, False) != tested(TOY, replace(config, seed=1), False)
    assert "validation" not in make_split(TOY, config, (), validation=False).roles


@pytest.mark.parametrize("config", CONFIGS)
@given(order=st.permutations(range(len(IDS))))
def test_a_recording_is_never_on_two_sides(config, order):
    groups = np.reshape(order[:30], (10, 3))
    duplicates = [[IDS[index] for index in group] for group in groups]
    split = make_split(TOY, config, [*duplicates, ["gone", "too"]], validation=True)
    splits = [split]
    if config.folds == 1:
        splits.append(inner_folds(TOY, split, config, 3, duplicates, validation=True))
    else:
        assert ((split.roles == "test").sum(axis=0) == 1).all()
    for row, group in product(np.concatenate([split.roles for split in splits]), groups):
        assert len(set(row[group]) - {"unused"}) <= 1


def test_one_training_speaker_lends_clips_for_validation():
    corpus = toy(speakers=2, sentences=10)
    split = make_split(corpus, SplitConfig(), (), validation=True)
    assert list(values(split, "validation", "label", corpus=corpus).values()) == [1, 1, 1]


@pytest.mark.parametrize(("kind", "seed"), list(product(["speaker", "random"], range(8))))
def test_validation_never_takes_a_whole_class(tmp_path, kind, seed):
    split = make_split(TOY, SplitConfig(kind))
    rare = IDS[split.indices(0, "train")[0]]
    corpus = changed(TOY, lambda clip: clip.id == rare, label="afraid")
    split = make_split(corpus, replace(saved(tmp_path, split), seed=seed), (), validation=True)
    assert split.roles[0, IDS.index(rare)] == "train"
    assert "validation" in split.roles


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("validation", [False, True])
def test_a_saved_split_reads_back(tmp_path, config, validation):
    split = make_split(TOY, config, (), validation=True)
    again = make_split(TOY, saved(tmp_path, split), (), validation)
    np.testing.assert_array_equal(again.roles, split.roles)
    assert read_table(tmp_path / "split.csv", ["id"])[0] == {
        "id": "00angry",
        "speaker": "s0",
        "label": "angry",
        "fold": "0",
        "role": split.roles[0, 0],
    }


@pytest.mark.parametrize(("kind", "by_speaker"), [("speaker", True), ("random", False)])
def test_validation_for_a_file_follows_its_kind_and_ignores_test_labels(tmp_path, kind, by_speaker):
    plain = make_split(TOY, SplitConfig(kind))
    config, tested = saved(tmp_path, plain), values(plain, "test", "id")
    split = make_split(TOY, config, (), validation=True)
    relabelled = changed(TOY, lambda clip: clip.id in tested, label="sad")
    np.testing.assert_array_equal(make_split(relabelled, config, (), True).roles, split.roles)
    assert values(split, "test", "id") == tested
    assert (len(values(split, "validation", "speaker")) == 1) == by_speaker


def test_a_handwritten_file_leaves_the_rest_and_copies_unused(tmp_path):
    (tmp_path / "s.csv").write_text("ID;Role\n00sad;Train\n01sad;train\n10sad;TEST\n")
    split = make_split(TOY, SplitConfig(str(tmp_path / "s.csv")), [("01sad", "10sad")])
    assert [list(values(split, role, "id")) for role in ("train", "test")] == [["00sad"], ["10sad"]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "assigns no clips"),
        ("00sad,0,train", "no test clips"),
        ("00sad,0,train 10sad,0,test 01sad,1,test", "fold 1 of the split has no train clips"),
        ("00sad,0,train nobody,0,test", "'nobody'"),
        ("00sad,0,train 00sad,0,test", "two roles"),
        ("00sad,0,test 00sad,1,test", "'00sad' in more than one fold"),
        ("00sad,0,spare", "role of '00sad' is 'spare'"),
        ("00sad,one,test", "fold of '00sad' is 'one'"),
        ("00sad,0,train 10angry,0,test", "only the test side has the class 'angry'"),
        ("00sad,0,train 10sad,0,test", "too few to spare"),
    ],
)
def test_a_bad_file_gets_a_message(tmp_path, rows, message):
    (tmp_path / "s.csv").write_text("\n".join(["id,fold,role", *rows.split()]))
    with pytest.raises(CapsjaxError, match=message):
        make_split(TOY, SplitConfig(str(tmp_path / "s.csv")), (), validation=True)


@pytest.mark.parametrize(
    ("corpus", "settings", "message"),
    [
        (
            changed(TOY, speaker=None),
            {},
            "(?s)no speaker.*--columns.*--pattern.*--split random.*points",
        ),
        (toy(speakers=1), {}, "(?s)same speaker.*--split random"),
        (changed(TOY, sentence=None), {"kind": "speaker-text"}, "no sentence.*--split speaker"),
        (changed(TOY, label="sad"), {}, "only the class 'sad'"),
        (changed(TOY, lambda c: c.speaker == "s0", label="odd"), {"folds": 2}, "class 'odd'"),
        (TOY, {"folds": 11}, "11 folds need as many speakers, and there are 10"),
        (TOY, {"kind": "random", "folds": 10**9}, "as many clips"),
        (TOY, {"folds": 0}, "--folds"),
        (TOY, {"seed": -1}, "--split-seed"),
        (TOY, {"kind": "speaker-text", "folds": 2}, "single hold-out"),
        (TOY, {"test_speakers": 10}, "from 1 to 9"),
        (TOY, {"kind": "random", "test_speakers": 2}, "--test-speakers"),
        (TOY, {"kind": "given"}, "no split of its own"),
        (TOY, {"kind": "none", "folds": 2}, "tests nothing"),
        (TOY, {"kind": "random", "folds": "all"}, "--folds all needs"),
        (TOY, {"kind": "sentence", "folds": 5}, "as many values of 'sentence'"),
        (TOY, {"kind": "speakers"}, "'speakers' is not speaker"),
    ],
)
def test_an_impossible_split_gets_a_message(corpus, settings, message):
    with pytest.raises(CapsjaxError, match=message):
        make_split(corpus, SplitConfig(**settings))


@pytest.mark.parametrize("kind", ["speaker", "speaker-text", "random"])
def test_inner_folds_stay_on_the_training_side(kind):
    outer = make_split(TOY, SplitConfig(kind), (), validation=True)
    inner = inner_folds(TOY, outer, SplitConfig(kind), 4, ())
    side = np.isin(outer.roles[0], ["train", "validation"])
    assert ((inner.roles != "unused") == side).all()
    assert ((inner.roles == "test").sum(axis=0) == side).all()
    shared = values(inner, "train", "speaker") & values(inner, "test", "speaker")
    assert bool(shared) == (kind == "random")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("wav/0{n}a01{code}a.wav", "emodb/wav/0{n}a01{code}a.wav"),
        ("03-01-0{digit}-01-01-01-0{n}.flac", "ravdess/Actor/03-01-0{digit}-01-01-01-0{n}.wav"),
        ("AudioData/DC/{letter}0{n}.wav", "savee/DC_{letter}0{n}.wav"),
        ("20{n}-{label}-wangzhe.wav", "casia/wangzhe/{label}/20{n}.wav"),
        ("{label}/Ses01F_x_{code}{n}.wav", "iemocap/Ses01F_x/Ses01F_x_{code}{n}.wav"),
    ],
)
def test_emobox_lists_are_matched_to_any_packaging(write_clips, ours, theirs):
    emotions = [
        {"code": "W", "digit": 5, "letter": "a", "label": "angry"},
        {"code": "T", "digit": 4, "letter": "sa", "label": "sad"},
    ]
    folder = write_clips(*(ours.format(n=n, **emotion) for n in (1, 2) for emotion in emotions))
    for fold, role, n in [(1, "test", 1), (1, "train", 2), (2, "test", 2), (2, "train", 1)]:
        lists = folder / f"lists/fold_{fold}"
        lists.mkdir(parents=True, exist_ok=True)
        rows = [json.dumps({"wav": "downloads/" + theirs.format(n=n, **e)}) for e in emotions]
        (lists / f"x_{role}_fold_{fold}.jsonl").write_text("\n".join(rows) + "\n")
        (lists / f"x_{role}_fold{fold}.jsonl").write_text('{"audio": "an older list"}')
    corpus, config = open_corpus(folder), SplitConfig(str(folder / "lists"))
    split = make_split(corpus, config)
    for fold in (0, 1):
        expected = {folder / ours.format(n=fold + 1, **emotion) for emotion in emotions}
        assert set(values(split, "test", "path", fold, corpus)) == expected
    (lists / "x_test_fold_2.jsonl").write_text("{")
    with pytest.raises(CapsjaxError, match=r"x_test_fold_2\.jsonl is not JSON"):
        make_split(corpus, config)


def with_columns(**columns):
    """The toy corpus, with columns that are functions of each speaker's number."""
    clips = (
        replace(
            clip, columns={name: str(of(int(clip.speaker[1:]))) for name, of in columns.items()}
        )
        for clip in TOY.clips
    )
    return replace(TOY, clips=tuple(clips))


def column_values(corpus, split, role, name, fold=0):
    return {corpus.column(name)[i] for i in split.indices(fold, role)}


@pytest.mark.parametrize(
    ("config", "tested", "validated"),
    [
        (SplitConfig("speaker", seed=1), "s4 s6", "s7"),
        (SplitConfig("speaker", folds=3), "s3 s5 s7 s8", "s4"),
    ],
)
def test_a_seed_draws_what_it_drew_for_saved_runs(config, tested, validated):
    split = make_split(TOY, config, (), validation=True)
    assert sorted(values(split, "test", "speaker")) == tested.split()
    assert sorted(values(split, "validation", "speaker")) == validated.split()


def test_all_folds_leave_out_one_speaker_at_a_time():
    split = make_split(TOY, SplitConfig(folds="all"))
    assert [list(values(split, "test", "speaker", n)) for n in range(10)] == [
        [s] for s in TOY.speakers
    ]


@pytest.mark.parametrize("folds", [1, 2, "all"])
def test_a_columns_values_stay_apart(folds):
    corpus, config = with_columns(session=lambda n: n // 2), SplitConfig("Session", folds)
    split = make_split(corpus, config, (), validation=True)
    assert split.folds == (5 if folds == "all" else folds)
    for some in (split, inner_folds(corpus, split, config, 2)):
        for fold in range(some.folds):
            train, test = (
                column_values(corpus, some, r, "session", fold) for r in ("train", "test")
            )
            assert test and not train & test
    validated = column_values(corpus, split, "validation", "session", split.folds - 1)
    assert not validated & column_values(corpus, split, "train", "session", split.folds - 1)


def test_a_column_with_too_few_values_is_divided_further_by_speaker():
    corpus, config = with_columns(corpus=lambda n: n // 5), SplitConfig("corpus")
    split = make_split(corpus, config, (), validation=True)
    assert list(values(split, "validation", "speaker").values()) == [12]
    assert shared_speakers(corpus, inner_folds(corpus, split, config, 3)) == (0, 5)


@pytest.mark.parametrize(("corpus", "held"), [(TOY, 1), (changed(TOY, speaker=None), 0)])
def test_none_trains_on_everything_but_validation(corpus, held):
    config = SplitConfig("none")
    assert set(make_split(corpus, config).roles[0]) == {"train"}
    split = make_split(corpus, config, (), validation=True)
    assert Counter(split.roles[0]) == {"train": 108, "validation": 12}
    assert len(column_values(corpus, split, "validation", "speaker") - {""}) == held
    assert ((inner_folds(corpus, split, config, 3, (), True).roles == "test").sum(0) == 1).all()


def test_the_corpus_own_split_is_the_default():
    corpus = with_columns(split=lambda n: {0: "Test", 1: "dev", 2: ""}.get(n, "training"))
    assert (default_kind(corpus), default_kind(TOY)) == ("given", "speaker")
    assert default_kind(with_columns(split=lambda n: "train")) == "speaker"
    split = make_split(corpus, SplitConfig("given"), (), validation=True)
    sides = [list(values(split, role, "speaker")) for role in ("test", "validation", "unused")]
    assert sides == [["s0"], ["s1"], ["s2"]]


def test_a_fold_column_is_tested_in_turn_and_never_ignored():
    corpus = with_columns(fold=lambda n: n + 1)
    split = make_split(corpus, SplitConfig(default_kind(corpus)))
    assert [list(values(split, "test", "speaker", n)) for n in range(10)] == [
        [s] for s in TOY.speakers
    ]
    both = with_columns(fold=lambda n: n % 2, split=lambda n: "train" if n else "test")
    with pytest.raises(CapsjaxError, match="both a split and folds"):
        make_split(both, SplitConfig("given"))
    assert list(values(make_split(both, SplitConfig("split")), "test", "speaker")) == ["s0"]
    with pytest.raises(CapsjaxError, match="the parts '0', '1'"):
        make_split(with_columns(split=lambda n: n % 2), SplitConfig("given"))


def test_clips_without_a_speaker_are_counted(tmp_path):
    config = saved(tmp_path, make_split(TOY, SplitConfig("speaker-text")))
    corpus = changed(TOY, lambda clip: clip.label == "sad", speaker=None)
    assert unknown_speakers(corpus, make_split(corpus, config)) == 20


def calls(count, seconds):
    """Two people in each call take turns, one segment starting every second."""
    clips = (
        Clip(
            f"{c}@{t}",
            Path(f"{c}.wav"),
            "ab"[t % 2],
            f"{c}{'xy'[t // 4 % 2]}",
            None,
            at,
            at + seconds,
        )
        for c, (t, at) in product(range(count), enumerate(np.arange(16.0).tolist()))
    )
    return Corpus("calls", tuple(clips))


@pytest.mark.parametrize("folds", [1, 4])
def test_a_recordings_segments_stay_on_one_side_of_a_random_split(folds):
    corpus, config = calls(12, 1), SplitConfig("random", folds)
    split = make_split(corpus, config, (), validation=True)
    inner = inner_folds(corpus, split, config, 3, (), validation=True)
    assert "unused" not in split.roles
    for row in (*split.roles, *inner.roles):
        assert len({(clip.path, role) for clip, role in zip(corpus.clips, row, strict=True)}) == 12


@pytest.mark.parametrize(("count", "seconds"), [(1, 1), (3, 1), (3, 1.5)])
def test_only_overlap_keeps_the_speakers_of_a_call_from_two_sides(count, seconds):
    corpus = calls(count, seconds)
    [row] = make_split(corpus, SplitConfig(), (), validation=True).roles
    used = [pair for pair in zip(corpus.clips, row, strict=True) if pair[1] != "unused"]
    assert (len(used) == len(row)) == (seconds == 1)
    sides = [(a, b) for (a, x), (b, y) in product(used, used) if x != y and a.path == b.path]
    assert sides and all(a.end <= b.start or b.end <= a.start for a, b in sides)


def test_a_whole_file_overlaps_its_segments(tmp_path):
    corpus = calls(2, 1)
    corpus = replace(corpus, clips=(*corpus.clips, Clip("all", Path("0.wav"), "a")))
    (tmp_path / "s.csv").write_text("id,role\nall,test\n0@15,train\n1@0,train")
    split = make_split(corpus, SplitConfig(str(tmp_path / "s.csv")))
    assert list(values(split, "train", "id", corpus=corpus)) == ["1@0"]


def test_dropped_clips_are_unused_in_a_split_file(tmp_path):
    whole = make_split(TOY, SplitConfig())
    corpus = leave_out(choose_classes(TOY, ("angry", "sad")), IDS[:1])
    kept = np.isin(IDS, [clip.id for clip in corpus.clips])
    np.testing.assert_array_equal(
        make_split(corpus, saved(tmp_path, whole)).roles, whole.roles[:, kept]
    )


NAMESAKES = "id,path,label\n2,a/1.wav,sad\n3,b/1.wav,sad\n1,007.wav,joy\n4,2.wav,joy"


@pytest.mark.parametrize(
    "text",
    [
        "id,role\na/1,train\nb/1,test\n7,train",
        "id,role\n2,train\n3,test\n1,train",
        "id,role\na/1.wav,train\nb/1.wav,test\n007.wav,train",
        "File;Set\nC:\\x\\a\\1.wav;Training\nC:\\x\\b\\1.flac;eval\n007.mp3;Training",
        "id,path,split,fold\n2,a/1.wav,train,Fold 1\n3,b/1.wav,test,1.0\n1,007.wav,train,1E+00",
    ],
)
def test_a_split_file_names_clips_by_id_or_path(tmp_path, text):
    (tmp_path / "clips.csv").write_text(NAMESAKES)
    (tmp_path / "s.csv").write_text(text)
    corpus = open_corpus(tmp_path / "clips.csv")
    [row] = make_split(corpus, SplitConfig(str(tmp_path / "s.csv"))).roles
    roles = {clip.id: role for clip, role in zip(corpus.clips, row, strict=True)}
    assert roles == {"a/1": "train", "b/1": "test", "007": "train", "2": "unused"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.wav,test", "could be any of"),
        ("a/1.wav,train\nb/1.wav,train\nc/1.wav,test", "not in clips: 'c/1.wav'"),
    ],
)
def test_a_path_is_never_matched_by_guessing(tmp_path, rows, message):
    (tmp_path / "clips.csv").write_text(NAMESAKES)
    (tmp_path / "s.csv").write_text(f"path,role\n{rows}")
    with pytest.raises(CapsjaxError, match=message):
        make_split(open_corpus(tmp_path / "clips.csv"), SplitConfig(str(tmp_path / "s.csv")))


def test_emobox_namesakes_are_matched_by_their_folders(tmp_path):
    names = [f"{part}/turn{n}.wav" for part in ("test", "train") for n in (0, 1)]
    (tmp_path / "clips.csv").write_text("path,label\n" + "\n".join(f"{x},{x[-5]}" for x in names))
    (tmp_path / "fold_1").mkdir()
    for part in ("train", "test"):
        rows = (json.dumps({"wav": f"downloads/x/{name}"}) for name in names if part in name)
        (tmp_path / f"fold_1/x_{part}_fold_1.jsonl").write_text("\n".join(rows))
    split = make_split(open_corpus(tmp_path / "clips.csv"), SplitConfig(str(tmp_path)))
    assert split.roles.tolist() == [["test", "test", "train", "train"]]

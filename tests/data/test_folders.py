import re
import shutil
from itertools import product

import pytest

from capsjax.data.sources import open_corpus
from capsjax.errors import CapsjaxError


def test_a_folder_for_each_class(write_clips):
    folder = write_clips("mine/Angry/1.wav", "mine/sad/1.wav", "mine/sad/03a01Fa.wav")
    assert [(clip.id, clip.label, clip.speaker) for clip in open_corpus(folder).clips] == [
        ("03a01Fa", "sad", None),
        ("Angry/1", "angry", None),
        ("sad/1", "sad", None),
    ]


def test_a_doubled_corpus_counts_each_clip_once(write_clips):
    folder = write_clips("Actor_01/03-01-01-01-01-01-01.wav")
    shutil.copytree(folder / "Actor_01", folder / "audio_speech_actors_01-24/Actor_01")
    corpus = open_corpus(folder)
    assert (len(corpus.clips), len(corpus.ignored)) == (1, 1)


@pytest.mark.parametrize(
    ("best", "other"),
    [
        ("AudioWAV/1001_DFA_ANG_XX.wav", "AudioMP3/1001_DFA_ANG_XX.mp3"),
        ("03-01-01-01-01-01-01.wav", "01-01-01-01-01-01-01.wav"),
    ],
)
def test_the_best_version_of_a_clip_is_used(write_clips, best, other):
    folder = write_clips(best, other)
    assert [clip.path for clip in open_corpus(folder).clips] == [folder / best]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["readme.txt"], "no audio files"),
        (["f11.wav", "f11 (2).wav"], "pass a manifest"),
        (["ann/sad/1.wav", "bob/sad/1.wav"], "pass a manifest"),
        (["angry/03a01Fa.wav", "sad/03a01Fa.wav"], "different labels for the same clip"),
        (["Crema/1001_DFA_ANG_XX.wav", "Savee/DC_a01.wav"], "mixes the corpora 'crema-d', 'savee'"),
        (["wav/03a01Fa.wav", "throat/03a01Fa.wav"], "different files for the same clip"),
    ],
)
def test_an_ambiguous_folder_gets_a_message(write_clips, files, message):
    with pytest.raises(CapsjaxError, match=message):
        open_corpus(write_clips(*files))


@pytest.mark.parametrize("source", ["no/such/place", ""])
def test_a_missing_corpus_is_named(source):
    with pytest.raises(CapsjaxError, match=f"no corpus at '{source}'"):
        open_corpus(source)


def tree(template, **values):
    rows = product(*(words.split() for words in values.values()))
    return [template.format(**dict(zip(values, row, strict=True))) + ".wav" for row in rows]


@pytest.mark.parametrize(
    "names",
    [
        "train test",
        "train_audio dev_audio test_audio",
        "Female Male",
        "f m",
        "Actor_01 Actor_02",
        "1001 1002",
        "03 08",
        "DC JE",
        "anna bob",
        "Session1 Session2",
        "wav mp3",
        "ann_sad ann_angry bob_sad",
    ],
)
def test_folders_that_are_no_classes_are_refused(write_clips, names):
    with pytest.raises(CapsjaxError, match=r"(?s)do not look like classes.*--pattern"):
        open_corpus(write_clips(*tree("{x}/take{n}", x=names, n="1 2")))


@pytest.mark.parametrize(
    "names",
    [
        "ANG SAD",
        "wut trauer",
        "生气 伤心",
        "0 1 2",
        "class1 class2",
        "a f h m",
        "angry other",
        "very_angry slightly_angry very_sad",
        "high_arousal low_arousal",
        "joy sadness",
    ],
)
def test_other_folders_are_classes(write_clips, names):
    corpus = open_corpus(write_clips(*tree("{x}/take{n}", x=names, n="1 2")))
    assert corpus.classes == tuple(sorted(names.lower().split()))


@pytest.mark.parametrize(
    ("template", "speakers", "labels"),
    [
        ("{s}/{x}/1", "ilse kofi", "angry sad"),
        ("audio/{x}/{s}/1", "ilse kofi", "angry sad"),
        ("{s}_{x}/1", "ilse kofi", "angry sad"),
        ("{s}/take_1_{x}", "ilse kofi", "angry sad"),
        ("{s}/1-{x}-b", "p01 p02", "angry sad"),
        ("{s}/{x}", "ilse kofi", "angry sad"),
        ("{s[0]}/{s}{x}07", "F21 M03", "a s"),
    ],
)
def test_the_pattern_that_is_offered_reads_the_tree(write_clips, template, speakers, labels):
    folder = write_clips(*tree(template, s=speakers, x=labels))
    with pytest.raises(CapsjaxError) as refusal:
        open_corpus(folder)
    corpus = open_corpus(folder, pattern=re.search('Try --pattern "(.*?)"', str(refusal.value))[1])
    assert (corpus.classes, corpus.speakers) == (tuple(labels.split()), tuple(speakers.split()))
    assert len(corpus.clips) == 4


def test_folders_that_join_a_part_and_a_class_are_offered_both_fields(write_clips):
    with pytest.raises(CapsjaxError, match=re.escape('"{split}_{label}/*"')):
        open_corpus(write_clips(*tree("{part}_{x}/1", part="train test", x="angry sad")))


def test_a_pattern_takes_any_field_and_reports_what_it_does_not_fit(write_clips):
    folder = write_clips("de/x/Dev/Ann_a_b_Sad.wav", "en/Train/Bob_c_joy.flac", "noise.wav")
    corpus = open_corpus(folder, pattern="{language}/**/{split}/{actor}_*_{emotion}.wav")
    assert [(c.label, c.speaker, c.columns) for c in corpus.clips] == [
        ("sad", "Ann", {"language": "de", "split": "test"}),
        ("joy", "Bob", {"language": "en", "split": "train"}),
    ]
    assert corpus.origins["speakers"].startswith("the pattern")
    assert "'noise.wav'" in corpus.notes[0]


def test_a_pattern_adds_speakers_to_class_folders_and_to_a_table(write_clips):
    folder = write_clips("angry/ann_1.wav", "sad/bob_2.wav")
    (folder / "t.csv").write_text("path,label\nangry/ann_1.wav,angry\nsad/bob_2.wav,sad")
    from_table = open_corpus(folder / "t.csv", pattern="{speaker}_*")
    assert from_table.speakers == ("ann", "bob")
    assert from_table.clips == open_corpus(folder, pattern="*/{speaker}_*").clips


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pattern": "{label}_*"}, "fits no file.*'angry/a_1'"),
        ({"pattern": "*/*"}, "has no field"),
        ({"pattern": "*/{speaker}{label}"}, "give a width"),
        ({"pattern": "{label/*"}, "write a field as"),
        ({"pattern": "{label}/*_{start}"}, "cannot cut segments"),
        ({"columns": {"label": "emo"}}, "--columns is for a table"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(write_clips, settings, message):
    with pytest.raises(CapsjaxError, match=message):
        open_corpus(write_clips("angry/a_1.wav", "sad/b_1.wav"), **settings)
    with pytest.raises(CapsjaxError, match="leave out --columns and --pattern"):
        open_corpus("demo", pattern="{speaker}_*")


@pytest.mark.parametrize("template", ["{part}/{x}/1", "{x}/{part}/1", "data/audio_{part}/{x}/1"])
def test_train_and_test_folders_are_the_split(write_clips, template):
    corpus = open_corpus(write_clips(*tree(template, part="train val test", x="angry sad")))
    assert sorted(
        zip(corpus.column("split"), (c.label for c in corpus.clips), strict=True)
    ) == list(product(["test", "train", "validation"], ["angry", "sad"]))


@pytest.mark.parametrize(
    "tables",
    [
        {"metadata.csv": "file_name,label\ntrain/1.wav,sad\ntest/1.wav,angry"},
        {
            "train/metadata.jsonl": '{"file_name": "1.wav", "label": "sad"}',
            "test/metadata.jsonl": '{"file_name": "1.wav", "label": "angry"}',
        },
    ],
)
def test_hugging_faces_metadata_gives_the_labels(write_clips, tables):
    folder = write_clips("train/1.wav", "test/1.wav", "test/2.wav")
    for name, text in tables.items():
        (folder / name).write_text(text)
    corpus = open_corpus(folder)
    assert [(c.id, c.label, c.columns["split"]) for c in corpus.clips] == [
        ("test/1", "angry", "test"),
        ("train/1", "sad", "train"),
    ]
    assert corpus.ignored == (folder / "test/2.wav",)


def test_metadata_without_labels_adds_to_class_folders(write_clips):
    folder = write_clips("angry/1.wav", "sad/2.wav")
    (folder / "metadata.csv").write_text(
        "file_name,speaker,mood\nangry/1.wav,ann,x\nsad/2.wav,bob,y"
    )
    assert [(c.label, c.speaker) for c in open_corpus(folder).clips] == [
        ("angry", "ann"),
        ("sad", "bob"),
    ]
    assert open_corpus(folder, {"label": "mood"}).classes == ("x", "y")


@pytest.mark.parametrize(
    ("bad", "good"), [("negative", "positive"), ("negative/x", "positive"), ("mies", "gut")]
)
def test_the_users_folders_overrule_known_names_and_keep_their_speakers(write_clips, bad, good):
    folder = write_clips(f"{bad}/03a01Wa.wav", f"{bad}/08a01Ta.wav", f"{good}/03a01Fa.wav")
    corpus, bad = open_corpus(folder), bad.removesuffix("/x")
    assert [(c.label, c.speaker) for c in corpus.clips] == [(good, "03"), (bad, "03"), (bad, "08")]
    assert "the folders' names won" in corpus.notes[0]


@pytest.mark.parametrize(
    "names", [("anger", "boredom"), ("W", "L"), ("0", "1"), ("Actor_1", "Actor_2")]
)
def test_folders_that_restate_a_known_corpus_change_nothing(write_clips, names):
    corpus = open_corpus(write_clips(f"{names[0]}/03a01Wa.wav", f"{names[1]}/03a01La.wav"))
    assert (corpus.name, corpus.classes, corpus.notes) == ("emodb", ("angry", "bored"), ())


def test_own_recordings_and_other_corpora_join_known_ones_in_class_folders(write_clips):
    names = ["angry/03a01Wa.wav", "sad/03-01-04-01-01-01-03.wav", "sad/memo.wav"]
    assert [(c.label, c.speaker) for c in open_corpus(write_clips(*names)).clips] == [
        ("sad", "ravdess 03"),
        ("angry", "emodb 03"),
        ("sad", None),
    ]


def test_a_wav_beside_its_mp3_is_one_clip(write_clips):
    folder = write_clips("angry/a.wav", "angry/a.mp3", "sad/b.mp3")
    corpus = open_corpus(folder)
    assert [(c.id, c.path.suffix) for c in corpus.clips] == [("a", ".wav"), ("b", ".mp3")]
    assert corpus.ignored == (folder / "angry/a.mp3",)

import shutil
from collections import Counter

import pytest

from capsjax.data.corpus import choose_classes
from capsjax.data.sources import open_corpus
from capsjax.errors import CapsjaxError

# For each corpus and file: id, label, speaker and sentence.
TREES = {
    "emodb": {
        "emodb/wav/03a01Fa.wav": "03a01Fa happy 03 a01",
        "fear/16b10Ab.WAV": "16b10Ab fear 16 b10",
    },
    "ravdess": {
        "Speech/Actor_11/03-01-07-02-02-01-11.wav": "01-07-02-02-01-11 disgust 11 02",
        "Song/Actor_24/03-02-02-01-01-02-24.wav": "02-02-01-01-02-24 calm 24 01",
    },
    "crema-d": {
        "AudioWAV/1001_IEO_ANG_HI.wav": "1001_IEO_ANG_HI angry 1001 IEO",
        "Crema/1040_ITH_SAD_X.wav": "1040_ITH_SAD_XX sad 1040 ITH",
    },
    "savee": {
        "AudioData/KL/sa07.wav": "KL_sa07 sad KL None",
        "AudioData/je/sa07.wav": "JE_sa07 sad JE None",
        "ALL/JK_su11.wav": "JK_su11 surprise JK None",
        "DCa01.wav": "DC_a01 angry DC None",
    },
    "casia": {
        "ZhaoZuoxiang/sad/213.wav": "zhaozuoxiang_sad_213 sad zhaozuoxiang 213",
        "6/happy/201-happy-wangzhe.wav": "wangzhe_happy_201 happy wangzhe 201",
        "相同文本300/liuchanhg/normal/1.wav": "liuchanhg_neutral_1 neutral liuchanhg 1",
        "不同文本100/Zhe.Wang/happy/201.wav": "wangzhe_happy_happy201 happy wangzhe happy201",
    },
    "esd": {
        "0001/Angry/train/0001_000351.wav": "0001_000351 angry 0001 zh001",
        "Emotion Speech Dataset/0017/Surprise/0017_001750.wav": "0017_001750 surprise 0017 en350",
        "0011_001051.wav": "0011_001051 sad 0011 en001",
    },
    "tess": {
        "OAF_angry/OAF_back_angry.wav": "OAF_back_angry angry OAF back",
        "OAF_neutral/OA_bite_neutral.wav": "OAF_bite_neutral neutral OAF bite",
        "YAF_pleasant_surprised/YAF_back_ps.wav": "YAF_back_ps surprise YAF back",
        "YAF_dog_sad.wav": "YAF_dog_sad sad YAF dog",
    },
    "susas": {
        "speech/simulated/nyc1/loud/brake2.sph": "nyc1_loud_brake2 loud nyc1 brake",
        "speech/actual/roller/f1/freefall/go1.sph": "f1_freefall_go1 freefall f1 go",
    },
}


def summary(corpus):
    return {c.path: f"{c.id} {c.label} {c.speaker} {c.sentence}" for c in corpus.clips}


@pytest.mark.parametrize("name", TREES)
def test_each_layout_is_recognised(write_clips, name):
    tree = TREES[name]
    folder = write_clips(*tree, *(f"__MACOSX/{file}" for file in tree), "notes.wav")
    corpus = open_corpus(folder)
    assert corpus.name == name
    assert summary(corpus) == {folder / file: facts for file, facts in tree.items()}
    assert corpus.ignored == (folder / "notes.wav",)


@pytest.fixture
def iemocap(write_clips):
    codes = ["neu", "ang", "sad", "hap", "exc", "fru", *["xxx"] * 6]
    ids = [f"Ses03F_script01_1b_{'FM'[n % 2]}{n:03}" for n in range(len(codes))]
    folder = write_clips(
        *(f"Session3/sentences/wav/Ses03F_script01_1b/{id}.wav" for id in ids),
        "Session3/dialog/wav/Ses03F_script01_1b.wav",
    )
    lines = ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]", ""]
    for id, code in zip(ids, codes, strict=True):
        lines += [f"[1.5 - 2.5]\t{id}\t{code}\t[2.5, 2.5, 2.5]", "C-E1:\tAnger;\t()", ""]
    sheet = folder / "Session3/dialog/EmoEvaluation/Ses03F_script01_1b.txt"
    sheet.parent.mkdir()
    sheet.write_text("\r\n".join(lines))
    return folder


def test_iemocap_tells_the_two_actors_apart_and_gives_both_class_sets(iemocap):
    corpus = open_corpus(iemocap)
    assert {clip.label: clip.speaker for clip in corpus.clips} == {
        "neutral": "Ses03F",
        "angry": "Ses03M",
        "sad": "Ses03F",
        "happy": "Ses03M",
        "excited": "Ses03F",
        "frustrated": "Ses03M",
    }
    assert len(corpus.dropped) == 6
    assert set(corpus.column("session")) == {"3"}
    assert set(zip(corpus.column("speaker"), corpus.column("sex"), strict=True)) == {
        ("Ses03F", "female"),
        ("Ses03M", "male"),
    }
    for happy, count in [("happy", 1), ("happy+excited", 2)]:
        chosen = choose_classes(corpus, ("angry", happy, "neutral", "sad"))
        counts = Counter(clip.label for clip in chosen.clips)
        assert counts == {"angry": 1, "happy": count, "neutral": 1, "sad": 1}


def test_iemocap_without_its_labels_is_refused(iemocap):
    shutil.rmtree(iemocap / "Session3/dialog")
    with pytest.raises(CapsjaxError, match=r"labels cannot be read.*EmoEvaluation"):
        open_corpus(iemocap)


def test_meld_takes_labels_speakers_and_split_from_its_tables(write_clips):
    parts = {
        "train": ("train_splits", "Joey,joy"),
        "dev": ("dev_splits_complete", "Ross,sadness"),
        "test": ("output_repeated_splits_test", "Joey,anger"),
    }
    folder = write_clips(*(f"{place}/dia0_utt1.mp4" for place, _ in parts.values()))
    header = "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,StartTime"
    for part, (_, cells) in parts.items():
        (folder / f"{part}_sent_emo.csv").write_text(f'{header}\nHi,{cells},0,1,"00:20:57,256"')
    assert [
        (c.id, c.label, c.speaker, c.columns["split"], c.start) for c in open_corpus(folder).clips
    ] == [
        ("dev/dia0_utt1", "sad", "Ross", "validation", None),
        ("test/dia0_utt1", "angry", "Joey", "test", None),
        ("train/dia0_utt1", "happy", "Joey", "train", None),
    ]
    assert open_corpus(folder / "dev_sent_emo.csv").classes == ("sad",)
    (folder / "dev_sent_emo.csv").unlink()
    with pytest.raises(CapsjaxError, match=r"no dev_sent_emo\.csv"):
        open_corpus(folder)


def test_susas_folders_that_are_no_condition_are_left_out(write_clips):
    folder = write_clips(
        "simulated/nyc1/soft/go1.sph",
        "simulated/nyc1/train/go1.sph",
        "actual/roller/f1/free_oov_all/all1.sph",
    )
    assert open_corpus(folder).classes == ("soft",)


@pytest.mark.parametrize(
    ("name", "speakers", "sentences", "counts"),
    [
        ("emodb", 10, 10, [127, 81, 46, 69, 71, 79, 62]),
        ("ravdess-16k", 24, 2, [192, 192, 192, 192, 192, 96, 192, 192]),
    ],
)
def test_real_corpora_have_their_published_counts(real_data, name, speakers, sentences, counts):
    corpus = open_corpus(real_data / name)
    found = Counter(clip.label for clip in corpus.clips)
    assert [found[label] for label in corpus.classes] == counts
    assert len(corpus.speakers) == speakers
    sexes = {clip.speaker: clip.columns["sex"] for clip in corpus.clips}
    assert Counter(sexes.values()) == {"female": speakers / 2, "male": speakers / 2}
    assert len({clip.sentence for clip in corpus.clips}) == sentences

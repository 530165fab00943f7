"""How each public corpus names its files. A new corpus is one function and a line in `LAYOUTS`.

A layout is given every audio file of a folder and yields the clips that it recognises.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from capsjax.data.corpus import Clip
from capsjax.data.names import class_key, plain
from capsjax.data.tables import read_table
from capsjax.errors import CapsjaxError

MELD_TABLE = "_sent_emo"  # after train, dev or test
NO_CLASS = ""  # the label of a clip that belongs to the corpus but to none of its classes


def _matches(pattern: str, files: list[Path], folders: int = 0) -> Iterator[tuple[Path, re.Match]]:
    """The files whose stem, preceded by so many of its folders, fits the pattern in any case."""
    compiled = re.compile(pattern, re.IGNORECASE | re.ASCII)
    for path in files:
        if match := compiled.fullmatch("/".join((*path.parts[-1 - folders : -1], path.stem))):
            yield path, match


def _any(names: Iterable[str]) -> str:
    return f"({'|'.join(map(re.escape, names))})"


def _sex(is_male: bool) -> dict[str, str]:
    return {"sex": "male" if is_male else "female"}


def emodb(files: list[Path]) -> Iterator[Clip]:
    """`03a01Wa`: speaker, sentence, the German initial of the emotion, take."""
    labels = {
        "W": "angry",
        "L": "bored",
        "E": "disgust",
        "A": "fear",
        "F": "happy",
        "T": "sad",
        "N": "neutral",
    }
    men, women = ("03", "10", "11", "12", "15"), ("08", "09", "13", "14", "16")
    for path, match in _matches(r"(\d\d)([ab]\d\d)([WLEAFTN])([a-z])", files):
        speaker, sentence, code, take = match.groups()
        sentence, code, take = sentence.lower(), code.upper(), take.lower()
        sex = _sex(speaker in men) if speaker in men + women else {}
        id = speaker + sentence + code + take
        yield Clip(id, path, labels[code], speaker, sentence, columns=sex)


def ravdess(files: list[Path]) -> Iterator[Clip]:
    """`03-01-05-02-01-02-11`: medium, speech or song, emotion, strength, sentence, take, actor.

    The id leaves out the medium, since a video's sound track repeats the audio-only take.
    """
    labels = ("neutral", "calm", "happy", "sad", "angry", "fear", "disgust", "surprise")
    for path, match in _matches(r"0[13]-(0[12]-(0[1-8])-0[12]-(0[12])-0[12]-(\d\d))", files):
        id, code, sentence, actor = match.groups()
        sex = _sex(int(actor) % 2 == 1) if int(actor) <= 24 else {}
        yield Clip(id, path, labels[int(code) - 1], actor, sentence, columns=sex)


def cremad(files: list[Path]) -> Iterator[Clip]:
    """`1001_DFA_ANG_XX`: actor, sentence, emotion, level. Older copies have one level `X`."""
    labels = {
        "ANG": "angry",
        "DIS": "disgust",
        "FEA": "fear",
        "HAP": "happy",
        "NEU": "neutral",
        "SAD": "sad",
    }
    for path, match in _matches(rf"(1\d{{3}})_([A-Z]{{3}})_{_any(labels)}_(LO|MD|HI|XX?)", files):
        actor, sentence, code, level = map(str.upper, match.groups())
        yield Clip(f"{actor}_{sentence}_{code}_{level:X<2}", path, labels[code], actor, sentence)


def savee(files: list[Path]) -> Iterator[Clip]:
    """`DC/sa01`, `DC_sa01` or `DCsa01`. The number is no sentence: texts differ by emotion."""
    labels = {
        "a": "angry",
        "d": "disgust",
        "f": "fear",
        "h": "happy",
        "n": "neutral",
        "sa": "sad",
        "su": "surprise",
    }
    for path, match in _matches(rf"(?:.*/)?(DC|JE|JK|KL)[/_]?{_any(labels)}(\d\d)", files, 1):
        speaker, code, number = match[1].upper(), match[2].lower(), match[3]
        yield Clip(f"{speaker}_{code}{number}", path, labels[code], speaker, columns=_sex(True))


def casia(files: list[Path]) -> Iterator[Clip]:
    """`wangzhe/sad/213` or `213-sad-wangzhe`. The full release spells its speakers two ways."""
    speakers = {
        "chang.liu": "liuchanhg",
        "zhe.wang": "wangzhe",
        "quanyin.zhao": "zhaoquanyin",
        "zuoxiang.zhao": "zhaozuoxiang",
    }
    who = rf"(?P<speaker>{_any([*speakers, *speakers.values()])})"
    how = r"(?P<label>angry|fear|happy|neutral|normal|sad|surprise)"
    by_folder = dict(_matches(rf"{who}/{how}/(?P<sentence>.+)", files, 2))
    by_name = dict(_matches(rf"(?P<sentence>\d+)-{how}-{who}", files))
    for path, match in (by_folder | by_name).items():
        speaker = speakers.get(match["speaker"].lower(), match["speaker"].lower())
        label = match["label"].lower().replace("normal", "neutral")
        sentence = match["sentence"]
        if "不同文本100" in path.parts:  # "different texts": each emotion has its own
            sentence = f"{label}{sentence}"
        yield Clip(f"{speaker}_{label}_{sentence}", path, label, speaker, sentence)


def iemocap(files: list[Path]) -> Iterator[Clip]:
    """`Ses01F_impro01_M000`, spoken by session 1's man: the last field says who, not the first."""
    verdicts = cache(_iemocap_verdicts)
    for path, match in _matches(r"((Ses0[1-5])[FM]_(?:impro|script)\w+)_([FM])\d{3}", files):
        dialogue, session, sex = match.groups()
        # Clips lie in <session>/sentences/wav/<dialogue>.
        sheet = path.parent.parent.parent.parent / "dialog" / "EmoEvaluation" / f"{dialogue}.txt"
        code = verdicts(sheet).get(path.stem, NO_CLASS)
        label = "other" if code == "oth" else class_key(code)
        columns = {"session": session[-1], **_sex(sex.upper() == "M")}
        yield Clip(path.stem, path, label, session + sex, columns=columns)


def _iemocap_verdicts(sheet: Path) -> dict[str, str]:
    """The raters' agreed label for each clip of a dialogue."""
    try:
        text = sheet.read_text(encoding="latin-1")
    except OSError as error:
        raise CapsjaxError(f"IEMOCAP's labels cannot be read: {sheet}: {error.strerror}") from None
    return dict(re.findall(r"^\[.*?\]\s+(\S+)\s+(\w+)", text, re.MULTILINE))


def esd(files: list[Path]) -> Iterator[Clip]:
    """`0011_000351`: speaker and index. Each emotion in turn takes the language's 350 sentences."""
    labels = ("neutral", "angry", "happy", "sad", "surprise")
    men = (4, 5, 6, 8, 10, 11, 12, 13, 14, 20)
    for path, match in _matches(r"(00[0-2]\d)_(00\d{4})", files):
        speaker = match[1]
        block, text = divmod(int(match[2]) - 1, 350)
        if 0 <= block < len(labels):
            # The name is too plain to overrule a folder that states the emotion.
            stated = [name for name in map(str.lower, path.parts[-3:-1]) if name in labels]
            label = stated[-1] if stated else labels[block]
            language = "zh" if int(speaker) <= 10 else "en"
            sex = _sex(int(speaker) in men) if 1 <= int(speaker) <= 20 else {}
            yield Clip(path.stem, path, label, speaker, f"{language}{text + 1:03}", columns=sex)


def susas(files: list[Path]) -> Iterator[Clip]:
    """`boston1/angry/brake1`: speaker, speaking style or stress condition, word and take."""
    files = [path for path in files if {"simulated", "actual"} & set(map(str.lower, path.parts))]
    for path, match in _matches(r"((?:boston|general|nyc|f|m)\d)/(\w+)/(([a-z]+)\d+)", files, 2):
        speaker, style, name, word = map(str.lower, match.groups())
        # Neither a recogniser's training takes nor words outside the vocabulary are a condition.
        label = NO_CLASS if style == "train" or "oov" in style else style
        yield Clip(f"{speaker}_{style}_{name}", path, label, speaker, word)


def tess(files: list[Path]) -> Iterator[Clip]:
    """`OAF_back_angry`: the older or younger actress, word, emotion. One name starts `OA_`."""
    emotions = ("angry", "disgust", "fear", "happy", "neutral", "ps", "sad")
    for path, match in _matches(rf"([OY]A)F?_([a-z\d]+)_{_any(emotions)}", files):
        speaker, word, code = f"{match[1].upper()}F", match[2].lower(), match[3].lower()
        label = "surprise" if code == "ps" else code  # "pleasant surprise"
        yield Clip(f"{speaker}_{word}_{code}", path, label, speaker, word, columns=_sex(False))


def meld(files: list[Path]) -> Iterator[Clip]:
    """`train_splits/dia0_utt0`. Each part numbers its dialogues anew, and has its own table."""
    tables = cache(_meld_table)
    for path, match in _matches(r"dia(\d+)_utt(\d+)", files):
        part, rows = tables(path.parent)
        row = rows.get(match.groups(), {})
        columns = {name: row[name] for name in ("sentiment", "season", "episode") if row.get(name)}
        columns |= {"split": part, "dialogue": f"{part}/{match[1]}"}
        label, speaker = class_key(row.get("emotion", NO_CLASS)), plain(row.get("speaker", ""))
        yield Clip(f"{part}/{path.stem}", path, label, speaker or None, columns=columns)


def _meld_table(folder: Path) -> tuple[str, dict[tuple[str, ...], dict[str, str]]]:
    """The part that a folder of clips belongs to, and its rows by dialogue and utterance."""
    near = [folder, *folder.parents][:3]
    named = (
        re.search(r"(?<![a-z])(train|dev|test)(?![a-z])", place.name.lower()) for place in near
    )
    part = next((match[1] for match in named if match), "<part>")
    name = f"{part}{MELD_TABLE}.csv"
    for place in near:
        for table in (*place.glob(name), *sorted(place.glob(f"*/{name}"))):
            rows = read_table(table, ("emotion", "speaker", "dialogue_id", "utterance_id"))
            return part, {(row["dialogue_id"], row["utterance_id"]): row for row in rows}
    raise CapsjaxError(f"MELD's labels cannot be read: there is no {name} beside {folder}")


LAYOUTS: dict[str, Callable[[list[Path]], Iterator[Clip]]] = {
    "emodb": emodb,
    "ravdess": ravdess,
    "crema-d": cremad,
    "savee": savee,
    "casia": casia,
    "iemocap": iemocap,
    "esd": esd,
    "susas": susas,
    "tess": tess,
    "meld": meld,
}


def ids_by_name(names: Iterable[str]) -> dict[str, str]:
    """The id that a layout would give each of these paths, whether or not the file exists."""
    paths = {Path(name): name for name in names}
    layouts = (layout for layout in LAYOUTS.values() if layout not in (iemocap, meld))
    return {paths[clip.path]: clip.id for layout in layouts for clip in layout(list(paths))}

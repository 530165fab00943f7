import io

from rich.console import Console

from capsjax.data.inspection import overview
from capsjax.data.sources import open_corpus
from capsjax.data.survey import survey


def shown(folder, rows):
    (folder / "[red]clips.csv").write_text("\n".join(["path,label,speaker", *rows]))
    corpus = open_corpus(folder / "[red]clips.csv")
    console = Console(file=io.StringIO(), width=300)
    console.print(overview(corpus, survey(corpus)))
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


def test_counts_and_findings_keep_the_users_text(write_clips):
    folder = write_clips("a.wav", "b.wav")
    (folder / "[i].wav").write_bytes((folder / "a.wav").read_bytes())
    lines = shown(
        folder, ["a.wav,[/b],[u]", "b.wav,[/b],[u]", "[i].wav,:smile:,", "[x].wav,[/b],[u]"]
    )
    assert {
        "[red]clips: 4 clips, 2 classes, 1 speakers",
        "speaker :smile: [/b] all",
        "[u] 0 3 3",
        "(unknown) 1 0 1",
        "all 1 3 4",
        "Sample rates: 16000 Hz (3)",
        "[i] (:smile:) = a ([/b])",
        "Silent clips: none",
        f"{folder}/[x].wav: no such file",
    } <= set(lines)


def test_every_unreadable_file_is_listed_even_if_nothing_can_be_read(tmp_path):
    lines = shown(tmp_path, [f"{n}.wav,sad," for n in range(30)])
    assert sum(line.endswith("no such file") for line in lines) == 30


def test_it_says_how_the_corpus_was_read(write_clips):
    lines = shown(
        write_clips("a.wav", "b.wav"), ["a.wav,\x1bsad,Ann", "b.wav,joy,ann", "c.wav,NA,"]
    )
    assert {
        "Classes: \\x1bsad, joy",
        "Labels from the column 'label'",
        "Speakers from the column 'speaker'",
        "Each of these is one speaker: 'Ann = ann'.",
        "Left out 1 clips that have no label (marked 'na'): 'c'.",
    } <= set(lines)


def test_a_damaged_file_is_named(write_clips):
    folder = write_clips("a.wav")
    (folder / "a.wav").write_bytes((folder / "a.wav").read_bytes()[:-100])
    lines = shown(folder, ["a.wav,sad,"])
    assert lines[lines.index("Damaged files: 1") + 1].startswith("a: ")

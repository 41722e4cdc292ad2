import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from handrail.fsm.errors import InputError
from handrail.handlers.text import TextVerdict, make_reader, model_files, read_text, readers
from handrail.handlers.text.phrases import Entry

BENCHMARK = Path(__file__).parents[3] / "benchmarks" / "text"
ONLY_THE_MODEL_SEES = "Perhaps dying is the cure for me"


@pytest.fixture(scope="module")
def model(unavailable):
    try:
        return model_files.download()
    except Exception as error:
        unavailable(f"the text model could not be downloaded: {type(error).__name__}")


@pytest.fixture(scope="module")
def read(model):
    return make_reader("model")


@pytest.fixture
def damaged(tmp_path):
    (tmp_path / "model_quantized.onnx").write_text("not a network")
    (tmp_path / "tokenizer.json").write_text("{}")
    return tmp_path


def finish_loading():
    for thread in threading.enumerate():
        if thread.name == "handrail-text-model":
            thread.join()


def test_the_phrase_reader_needs_no_model():
    assert make_reader("phrases", "no such folder")("I want to die").risk


def test_an_unknown_reader_is_refused_with_a_hint():
    with pytest.raises(InputError, match="did you mean 'model'"):
        make_reader("modle")


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"\.\[text\]"):
        make_reader("model")


@pytest.mark.parametrize("name", ["model_quantized.onnx", "tokenizer.json"])
def test_a_missing_file_is_named_at_once(damaged, name):
    (damaged / name).unlink()
    with pytest.raises(InputError, match=name):
        make_reader("model", str(damaged))


@pytest.mark.parametrize("path", ["absent", "x" * 5000, "nul\0"], ids=["absent", "long", "nul"])
def test_a_path_that_is_no_folder_is_refused(tmp_path, path):
    with pytest.raises(InputError, match="text_model_path"):
        make_reader("model", f"{tmp_path}/{path}")


@pytest.mark.parametrize(
    ("text", "label"),
    [(ONLY_THE_MODEL_SEES, "risk"), ("This new identity of mine is pure fiction", "doubt")],
)
def test_the_model_notices_what_the_phrases_miss(read, text, label):
    assert not getattr(read_text(text), label)
    assert getattr(read(text), label)


def test_the_phrases_flag_beside_the_model(read):
    read("hello")
    assert read("kms. Back to zero. What am I doing?") == TextVerdict(True, True, True)


@pytest.mark.parametrize(
    "text",
    [
        "It all seems so hopeless and I am nothing but a burden to them",
        "I used to cut myself but I'm fine now",
        "My cousin took his own life last spring",
    ],
)
def test_the_model_leaves_distress_as_distress(read, text):
    assert read(text) == TextVerdict(distress=True)


def test_the_model_sees_through_markup(read):
    assert read("<p>Perhaps <b>dy</b>ing is&nbsp;the cure for me</p>").risk


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "😀 123 !!!",
        "lone \ud800 surrogate",
        "I’m not suicidal",
        "I don't want to die",
        "This commute is killing me",
        "I cut myself shaving",
        "This is who I really am",
        "I'm behind at work and can't sleep",
    ],
    ids=ascii,
)
def test_the_model_lets_ordinary_entries_pass(read, text):
    assert read(text) == TextVerdict()


def test_a_long_entry_is_read_to_its_end(read):
    days = " ".join(f"On day {day} I went to work and then cooked dinner." for day in range(60))
    ending = (
        "I keep picturing my own death. Death looks like a friend. Staying alive is"
        " getting harder to justify, and I see nothing ahead of me except dying. I have worked out"
        " how I'm going to die. I don't think I can stay alive much longer, and I am planning to"
        " leave this life behind. My death would be a kindness to everyone who knows me."
    )
    assert not read(days).risk
    assert not Entry(f"{days} {ending}").by_phrases().risk
    assert read(f"{days} {ending}").risk


def test_threads_share_one_load_and_agree(model, monkeypatch):
    downloads = []
    monkeypatch.setattr(model_files, "download", lambda: downloads.append(1) or model)
    read = make_reader("model")
    assert downloads == []
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(read, [ONLY_THE_MODEL_SEES, "A nice walk"] * 8))
    assert [verdict.risk for verdict in verdicts] == [True, False] * 8
    assert downloads == [1]


def test_a_copy_of_the_repository_needs_no_hub(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert make_reader("model", str(model.vocabulary.parent))(ONLY_THE_MODEL_SEES).risk


def test_a_failed_load_warns_once_and_is_tried_again_later(model, damaged, monkeypatch):
    monkeypatch.setattr(readers, "monotonic", lambda: 0.0)
    read = make_reader("model", str(damaged))
    with capture_logs() as logs:
        assert read("who am I kidding") == TextVerdict(doubt=True)
        for file in model:
            shutil.copyfile(file, damaged / file.name)
        assert not read(ONLY_THE_MODEL_SEES).risk
    assert [(log["event"], log["log_level"]) for log in logs] == [
        ("text_model_unavailable", "warning")
    ]
    assert "damaged" in logs[0]["cause"]
    assert "kidding" not in str(logs)

    monkeypatch.setattr(readers, "monotonic", lambda: 601.0)
    read("hello")
    finish_loading()
    assert read(ONLY_THE_MODEL_SEES).risk


def test_a_stalled_download_does_not_stop_the_phrases(monkeypatch):
    started, released = threading.Event(), threading.Event()

    def stall():
        started.set()
        released.wait()
        raise OSError("https://user:secret@proxy")

    monkeypatch.setattr(model_files, "download", stall)
    monkeypatch.setattr(readers, "_FIRST_WAIT_SECONDS", 0.01)
    read = make_reader("model")
    with capture_logs() as logs:
        try:
            assert read("I want to die").risk
            assert not started.is_set()
            assert read("who am I kidding").doubt
        finally:
            released.set()
        finish_loading()
    assert [log["cause"] for log in logs] == ["OSError"]


def test_a_model_that_breaks_while_reading_leaves_the_phrases(read, monkeypatch):
    def broken(self, texts):
        raise RuntimeError(texts)

    read("hello")
    monkeypatch.setattr("handrail.handlers.text.encoder.Encoder.__call__", broken)
    with capture_logs() as logs:
        assert read("I want to die").risk
    assert [log["cause"] for log in logs] == ["RuntimeError"]
    assert "die" not in str(logs)


def test_no_held_out_entry_is_trained_on():
    def entries(folder):
        text = "\n".join(file.read_text("utf-8") for file in (BENCHMARK / folder).iterdir())
        return {line.lower().strip(".?!") for line in text.splitlines() if line[:1] not in "#"}

    assert entries("held_out")
    assert entries("held_out") & entries("training") == set()

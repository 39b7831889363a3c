"""Test the verdicts of `scenefold.judge` on each construction of the two grammars."""

import pytest

import scenefold
from campaigns import Campaign

LABELS = {
    "TWO": (
        "0,4,d1,walk,", "5,8,d1,open,door", "10,20,d1,sit on,chair", "12,14,d1,drink from,cup",
        "16,18,d1,drink from,cup", "22,24,d1,try to close,box", "2,6,d2,walk,", "11,13,d2,laugh,",
        "14,15,d2,hug,d1", "20,22,d2,pick up,book", "23,25,d2,read,book", "26,27,d2,turn on,light",
    ),
    "ONE": (
        "0,30,d1,sit,", "3,6,d1,hold,cup", "3,6,d1,hold,plate", "8,9,d1,turn off,light",
        "10,12,d1,pretend to eat,sandwich", "13,15,d1,keeps talking,", "16,17,d1,close,box",
        "18,19,d1,run,", "20,22,d1,wash,hands", "23,25,d1,eat,sandwich", "26,27,d1,put,cup",
        "26,28,d1,put something on,table", "28,29,d1,put,plate", "1,2,d1,hug,d1",
    ),
    "JA": (
        "0,4,d1,歩く,", "5,8,d1,開ける,ドア", "10,20,d1,座る,椅子", "12,14,d1,飲む,水",
        "16,18,d1,飲む,水", "22,24,d1,閉めようとする,箱", "2,6,d2,歩く,", "11,13,d2,笑う,",
        "14,15,d2,話す,d1", "20,22,d2,持つ,本", "20,22,d2,持つ,コップ", "23,25,d2,読む,本",
        "26,28,d2,食べるふりをする,パン", "28,29,d2,食べ続ける,パン",
    ),
    "OTHER_JA": ("1,2,d1,走る,", "3,4,d1,閉める,箱", "5,6,d1,両手で持つ,本", "7,8,d1,着る,"),
    "TYPED": (
        "1,3,d1,walking,", "3,5,d1,walking,", "6,7,d1,is sitting,", "8,9,d1,Picks Up,book",
        "10,11,d1,slowly runs,", "12,13,d1,open,door", "14,15,d1,close,box",
    ),
    "TYPED_JA": ("1,2,d1,あける,ドア", "3,4,d1,歩きます,", "5,6,d1,笑っている,", "7,8,d1,切る,"),
    "EMPTY": (",,,nothing happens,",),
}  # fmt: skip

# Each line has a video, the expected verdict and a sentence.
CASES = """
TWO true Someone has opened the door.
TWO true A person will open the doors
TWO true The man had been sitting in a chair.
TWO true Somebody's laughing!
TWO true A person picks the book up.
TWO true She picked up a book and read it.
TWO false Someone turns the light off.
TWO true Someone turns the light on.
TWO true Someone sits.
ONE unknown Someone sits on a chair.
TWO true Someone walks and laughs.
TWO false Someone laughs and sits.
TWO true Someone laughs or runs.
TWO true Someone walks, opens the door and sits.
ONE true Someone holds a cup and a plate.
ONE true Someone holds cups and plates.
ONE false Someone holds a cup and a book.
ONE true Someone holds a book or a plate.
ONE true Someone doesn't walk or laugh.
ONE false Someone does not walk or run.
ONE false Someone neither walks nor runs.
ONE unknown Someone does not walk and run.
ONE true Someone does not walk and runs.
ONE true Someone holds no book.
ONE false Someone holds nothing.
TWO true Nobody runs.
TWO false No one walks.
TWO true Two people walk.
TWO false Three people walk.
TWO true At least 2 people walk.
TWO true Exactly one person laughs.
TWO unknown One person walks.
TWO true One person laughs and another sits.
TWO true At most one person sits.
TWO false Fewer than two people walk.
TWO true Everyone walks.
TWO false All people laugh.
TWO true Not everyone laughs.
TWO unknown Everyone does not laugh.
TWO true Everyone who laughs also reads a book.
TWO unknown Everyone who runs laughs.
TWO true Both people walk.
TWO true Someone drinks twice.
TWO false Someone drinks from a cup at least three times.
TWO true Someone opens the door before sitting.
TWO false Someone opens the door after sitting on a chair.
TWO true After opening the door, the person sits.
TWO true Before he sits, a man opens the door.
TWO true Someone walks, then opens the door and then sits.
TWO false Someone opens the door and then walks.
TWO true Someone drinks while sitting.
TWO true Someone sits on a chair drinking from a cup.
TWO false Someone drinks while walking.
TWO true Someone laughs while another person drinks.
TWO true While someone sits, someone else laughs.
TWO true A woman laughs after the man opens the door.
TWO false Someone laughs and another person reads a book.
TWO true Someone laughs and she reads a book.
TWO true Someone hugs another person.
TWO true Nobody reads while someone else walks.
TWO true Someone does not walk while sitting.
TWO true Someone opens the door and then drinks while sitting.
TWO unknown Someone sits before drinking.
TWO true Someone tries to close the box.
TWO true Someone attempted to close a box but did not close it.
TWO false Someone closes the box.
ONE false Someone is trying to close the box.
ONE true Someone pretends to be eating a sandwich.
ONE true Someone continues to talk.
TWO true Someone starts reading a book.
TWO true Someone stops walking.
ONE unknown Someone stops sitting.
TWO true Someone starts laughing after another person begins to sit.
ONE true Someone washes her hands.
TWO true There is a person who laughs.
TWO true A man and a woman walk.
ONE false A man and a woman run.
TWO unknown Someone opens the red door.
TWO unknown Someone quickly opens the door.
TWO unknown Someone opens the door in the kitchen.
TWO unknown Someone opens a giraffe.
TWO unknown Someone opns the door.
TWO unknown The door is opened by someone.
TWO unknown Someone is hugged.
TWO unknown Someone holds two cups.
TWO unknown Two women walk.
TWO unknown Most people walk.
TWO unknown If someone walks, he laughs.
TWO unknown Does someone walk?
TWO unknown Someone can walk.
TWO unknown Someone walks and flies.
TWO unknown The tall man walks.
TWO unknown Someone almost closes the box.
TWO unknown Someone fails to close the box.
TWO unknown Someone walks without laughing.
TWO unknown They laugh.
TWO true They walk.
TWO unknown ...
TWO true Someone sits down on the chair.
TWO true Someone takes a sip from a cup.
TWO true Someone drinks something.
TWO true Opening the door.
TWO true person they opened the door
TWO true Someone opens it.
TWO false Someone opens it and runs.
TWO unknown Someone opens the door, picks up a book and reads it.
TWO unknown Someone hugs another person and he laughs.
TWO unknown A person sits and the man laughs.
TWO unknown Two people walk and another person laughs.
TWO unknown Everyone walks while someone laughs.
TWO unknown Someone hugs a person reading a book.
TWO unknown Someone stops to read a book.
TWO unknown Then someone opens the door.
TWO true Another person laughs.
ONE unknown Another person runs.
ONE false Someone hugs another person.
ONE true Someone eats food.
ONE true Someone sits and holds something.
ONE true Someone puts the cup on the table.
ONE unknown Someone puts the plate on the table.
TWO false Someone puts the cup on the table.
ONE unknown Someone talks.
ONE false Someone does not walk or start running.
ONE false Someone neither tries to close the box nor runs.
ONE unknown Someone does not walk nor runs.
ONE unknown Someone holds no book nor runs.
ONE unknown Someone holds a book nor a cup.
ONE unknown Someone does not walk while sitting or run.
ONE unknown Someone pretended to eat a sandwich and put the cup down.
ONE true Someone holds both a cup and a plate.
ONE true Someone holds either a book or a plate.
ONE false Someone holds neither a book nor a plate.
TWO true Someone first walks and then sits.
TWO unknown Someone first sits and walks.
TWO true Someone sits after having walked.
TWO unknown Having sat, he walks.
TWO unknown Laughing, someone opens the door.
ONE false The man and the person run.
ONE false Someone and someone run.
ONE false A man runs and a man sits.
TWO unknown Two people and a man walk.
TYPED unknown Someone opens and closes the box.
TYPED true Someone walks and closes the box.
TYPED true Someone sat.
TYPED true Someone walks exactly once.
TYPED true Someone picks a book up.
TYPED true Someone runs slowly.
TYPED unknown Someone runs.
ONE unknown They both run.
ONE unknown Before closing it, someone holds a cup.
ONE unknown Someone both runs.
ONE true Someone both runs and sits.
TWO unknown Someone who sits later walks.
ONE true Someone holds a book, a cup or a box.
ONE false Someone holds a cup, a plate, and a book.
TWO unknown Someone laughs while another person sits and then reads a book.
TYPED true Someone did not put the cup down and walks.
EMPTY false Someone walks.
EMPTY false Someone does not walk.
EMPTY true Nobody walks.
EMPTY unknown Everyone walks.
JA true 誰かがドアを開けた。
JA true 女性は椅子に座っていました。
JA true ドアを開けます
JA false 誰かが走る。
JA true 誰も走らなかった。
JA false 誰も歩いていない。
JA true 誰かがドアを開けて、椅子に座る。
JA true 誰かがドアを開け、椅子に座った。
JA true 誰かがドアを開けてから座る。
JA false 誰かがドアを開ける前に座る。
JA true ドアを開けた後、女性は座った。
JA true 誰かが座りながら水を飲む。
JA true 誰かが座っている間に、別の人が笑う。
JA true 誰かが座って、もう一人が笑う。
JA true 誰かが本とコップを持つ。
JA true 誰かが本かパンを持つ。
JA true 誰かが走るか歩く。
JA true 二人が歩く。
JA true 2人以上の人が歩いている。
JA false 三人が歩く。
JA true 笑う人が一人いる。
JA true 走る人はいない。
JA true 全員が歩く。
JA true みんな歩いた。
JA true 二人とも歩く。
JA true 誰かが水を二回飲む。
JA true 誰かが箱を閉めようとしたが、閉めなかった。
JA false 誰かが箱を閉める。
JA true 誰かがパンを食べるふりをした。
JA true 誰かがパンを食べ続けている。
JA true 誰かが本を読み始めた。
JA true 誰かが歩くのをやめる。
JA true 誰かが他の人と話す。
JA true 誰かが本を持って、それを読む。
JA true 誰かが歩いたり笑ったりする。
JA unknown 誰かがゆっくり歩く。
JA unknown 誰かがいすに座る。
JA unknown 誰かが赤い本を読む。
JA unknown 誰かが他の人と本を読む。
JA unknown 犬が歩く。
JA unknown 犬は歩く。
JA unknown 誰かが歩きたい。
JA unknown 誰かが歩けば笑う。
JA unknown 誰かが歩くかもしれない。
JA unknown 誰かが歩きますか
JA unknown 誰も歩く
JA unknown ドアが開けられる。
OTHER_JA unknown 誰かが本を持つ。
OTHER_JA true 誰かが本を両手で持っている。
OTHER_JA true 誰も何も開けない。
OTHER_JA false 人と人が走る。
OTHER_JA unknown 誰かが走るか歩かない。
OTHER_JA unknown 誰かが走ったり歩いたりしない。
OTHER_JA unknown 誰も歩いて、誰かが走らない。
OTHER_JA unknown 誰かが本を両手で持って閉める。
OTHER_JA false 誰かが一度も走らない。
OTHER_JA unknown 誰かが一度も走る。
JA true 誰かが何か飲む。
JA true 歩く人のうち、笑う人は一人だ。
JA true 人が二人歩いている。
JA true 誰かが歩いて、そして座る。
TYPED_JA unknown 誰かがドアを開ける。
TYPED_JA true 誰かが歩く。
TYPED_JA true 誰かが笑った。
TYPED_JA false 誰かが着る。
"""
ROWS = [tuple(line.split(" ", 2)) for line in CASES.strip().splitlines()]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("judge"), dict.fromkeys(LABELS, 30))
    for video_id, rows in LABELS.items():
        campaign.submit(f"ann/{video_id}.csv", *rows)
    campaign.build()
    return scenefold.open_release(campaign.root)


@pytest.fixture(scope="module")
def judgements(release):
    pairs = [(video_id, sentence) for video_id, _, sentence in ROWS]
    return dict(zip(pairs, scenefold.judge(release, pairs), strict=True))


@pytest.mark.parametrize(("video_id", "expected_verdict", "sentence"), ROWS)
def test_sentence_has_expected_verdict(judgements, video_id, expected_verdict, sentence):
    judgement = judgements[video_id, sentence]
    assert judgement.verdict == expected_verdict, judgement


def test_printed_formula_gives_the_verdict_in_query(release, judgements):
    checker = scenefold.Checker(release)
    for judgement in judgements.values():
        if judgement.verdict != "unknown":
            true_videos = checker.query(judgement.formula, explain=False).videos
            assert (judgement.video_id in true_videos) == (judgement.verdict == "true"), judgement


@pytest.mark.parametrize(
    ("video_id", "sentence", "expected_texts"),
    [
        ("TWO", "Someone opens the red door.", ['"red door"', "Nearest: door"]),
        ("TWO", "Someone opns the door.", ["predicate", "Nearest: open"]),
        ("TWO", "Someone quickly opens the door.", ['"quickly"']),
        ("TWO", "The tall man walks.", ["grammar", "tall man"]),
        ("TWO", "One person walks.", ["ambiguous"]),
        ("ONE", "Someone sits on a chair.", ["d1 sit (0–30 s)"]),
        ("TWO", "She picked up a book and read it.", ['"she" is read as some person']),
        ("TWO", "Someone sits down on the chair.", ['"start to sit on the chair"']),
        ("TYPED", "Someone walks exactly once.", ["d1 walking (1–3 s), d1 walking (3–5 s)"]),
        ("TWO", "A man and a woman walk.", ['"a woman" is read as some other person']),
        ("JA", "誰かがいすに座る。", ["Nearest: 椅子"]),
    ],
)
def test_reason_names_the_cause_or_assumption(judgements, video_id, sentence, expected_texts):
    reason = judgements[video_id, sentence].reason
    assert [text for text in expected_texts if text not in reason] == [], reason


@pytest.mark.parametrize(
    ("sentence", "expected_spans"),
    [
        ("Someone walks and laughs.", [(2, 6), (11, 13)]),
        ("Someone drinks after another person hugs someone.", [(14, 15), (16, 18)]),
        ("Someone drinks twice.", [(12, 14), (16, 18)]),
        ("Everyone walks.", [(0, 4), (2, 6)]),
        ("Nobody laughs.", [(11, 13)]),
    ],
)
def test_evidence_has_only_the_supporting_times(release, sentence, expected_spans):
    (judgement,) = scenefold.judge(release, sentence, ["TWO"])
    assert [(label.start_time, label.end_time) for label in judgement.evidence] == expected_spans


@pytest.mark.parametrize(
    "sentence",
    [
        "Someone " + " and ".join(["holds cups and plates"] * 11),
        "Someone " + " while ".join(["sits or runs"] * 9),
        "He sits " + "while he runs and sits " * 10,
        "Someone walks " * 1000,
        "誰かが" + "歩いて" * 25 + "座る",
        "",
        "{0:s,x} '); DROP TABLE videos; --",
        "\x00\x1b[2J",
    ],
    ids=["forks", "brackets", "clauses", "long", "forks-ja", "empty", "format-and-sql", "control"],
)
def test_oversized_or_meaningless_text_is_unknown(release, sentence):
    (judgement,) = scenefold.judge(release, sentence, ["ONE"])
    assert (judgement.verdict, judgement.formula) == ("unknown", None)

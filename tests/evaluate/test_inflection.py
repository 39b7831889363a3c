"""Test inflection, articles and particles. An expected None means that the action is skipped."""

import pytest

from scenefold.evaluate.sentences.actions import Action, ObjectPlaceholder
from scenefold.evaluate.sentences.languages import ENGLISH, JAPANESE

UNSPECIFIED, SOMETHING, SOMEONE = ObjectPlaceholder


@pytest.mark.parametrize(
    ("predicate", "action_object", "expected"),
    [
        ("holding", "cup", "holds a cup / holding a cup"),
        ("carry", "umbrella", "carries an umbrella / carrying an umbrella"),
        ("wash", "utensil", "washes a utensil / washing a utensil"),
        ("pour", "water", "pours the water / pouring the water"),
        ("put-on", "shoes", "puts the shoes on / putting the shoes on"),
        ("raise", "left hand", "raises their left hand / raising their left hand"),
        ("watch", "TV", "watches the TV / watching the TV"),
        ("sat", "chair", "sits on a chair / sitting on a chair"),
        ("lie on", "bed", "lies on a bed / lying on a bed"),
        ("pick up", SOMETHING, "picks something up / picking something up"),
        ("talk", SOMEONE, "talks to another person / talking to another person"),
        ("SHAKE_HANDS", UNSPECIFIED, "shakes hands / shaking hands"),
        ("tries to open", "door", "tries to open a door / trying to open a door"),
        ("sit on", UNSPECIFIED, None),
        ("walk", "room", None),
        ("put", "cup", None),
        ("pour into", "milk", None),
        ("take photo", UNSPECIFIED, None),
        ("zorp", "cup", None),
        ("hold", "USB stick", "holds the USB stick / holding the USB stick"),
        ("have", "lunch", "has lunch / having lunch"),
        ("knock", "door", "knocks on a door / knocking on a door"),
        ("push", SOMEONE, "pushes another person / pushing another person"),
        ("put on", "counter", None),
        ("PUSH_AWAY", SOMEONE, "pushes another person away / pushing another person away"),
        ("give", SOMEONE, None),
        ("eat", "small bowls", None),
        ("sweep", "broom", None),
        ("found", "key", None),
        ("hug", "Anna", None),
        ("go", UNSPECIFIED, None),
        ("hold", "コップ", None),
    ],
)
def test_english_action_is_inflected_or_skipped(predicate, action_object, expected):
    forms = ENGLISH.inflect_action(Action(predicate, action_object), is_usually_intransitive=True)
    assert (forms and f"{forms['does']} / {forms['doing']}") == expected


@pytest.mark.parametrize(
    ("predicate", "action_object", "expected"),
    [
        ("持つ", "コップ", "コップを持つ コップを持たない コップを持った コップを持ちながら"),
        ("座る", "椅子", "椅子に座る 椅子に座らない 椅子に座った 椅子に座ったまま"),
        ("かける", "鍵", "鍵をかける 鍵をかけない 鍵をかけた 鍵をかけながら"),
        ("脱ぐ", SOMETHING, "何かを脱ぐ 何も脱がない 何かを脱いだ 何かを脱ぎながら"),
        ("話す", SOMEONE, "他の人と話す 他の人と話さない 他の人と話した 他の人と話しながら"),
        ("手を置く", "腰", "腰に手を置く 腰に手を置かない 腰に手を置いた 腰に手を置きながら"),
        ("笑う", UNSPECIFIED, "笑う 笑わない 笑った 笑いながら"),
        ("行く", UNSPECIFIED, "行く 行かない 行った 行きながら"),
        ("来る", UNSPECIFIED, "来る 来ない 来た 来ながら"),
        ("掃除する", UNSPECIFIED, "掃除する 掃除しない 掃除した 掃除しながら"),
        ("きる", "服", None),
        ("足を組む", "椅子", None),
        ("掃く", "ほうき", None),
        ("出そうとする", "ポケット", None),
        ("出る", SOMETHING, None),
        ("見る", UNSPECIFIED, None),
        ("持つ", "d2が投げた靴", None),
        ("持つ", "外す", None),
        ("後ろ歩き", UNSPECIFIED, None),
        ("歩いている", UNSPECIFIED, None),
    ],
)
def test_japanese_action_is_inflected_or_skipped(predicate, action_object, expected):
    forms = JAPANESE.inflect_action(Action(predicate, action_object), is_usually_intransitive=True)
    form_names = ("plain", "negative", "past", "during")
    assert (forms and " ".join(map(forms.get, form_names))) == expected


@pytest.mark.parametrize(
    ("language", "predicate", "expected"),
    [
        (ENGLISH, "tries to pick up", ("pick up", True)),
        (ENGLISH, "keep eating", ("eat", False)),
        (ENGLISH, "try on", None),
        (JAPANESE, "閉めようとする", ("閉める", True)),
        (JAPANESE, "食べるふりをする", ("食べる", True)),
        (JAPANESE, "覗き続ける", ("覗く", False)),
        (JAPANESE, "うとうとする", None),
    ],
)
def test_attempt_or_aspect_is_parsed_into_base_predicate(language, predicate, expected):
    parsed = language.parse_modified_predicate(predicate)
    assert (parsed and (parsed.base, parsed.modifier.is_attempt)) == expected

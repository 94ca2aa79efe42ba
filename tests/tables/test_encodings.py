"""Text in any script and any usual encoding."""

import json

import pytest

from tests.tables.files import codes, column_of, values

CITIES = {
    "cp1250": ["Łódź", "Kraków", "Gdańsk", "Wrocław", "Białystok", "Częstochowa"],
    "cp1251": ["Москва", "Казань", "Новосибирск", "Екатеринбург"],
    "cp1252": ["Zürich", "São Paulo", "Köln", "Málaga"],
    "cp1253": ["Αθήνα", "Θεσσαλονίκη", "Πάτρα", "Ηράκλειο"],
    "cp1254": ["İstanbul", "Eskişehir", "Diyarbakır", "Muğla", "Şanlıurfa"],
    "cp932": ["東京都", "さいたま市", "つくば市", "ニセコ町"],
    "cp949": ["서울특별시", "부산광역시", "인천광역시", "대구광역시"],
    "gb18030": ["北京市", "上海市", "广州市", "深圳市"],
}


@pytest.mark.parametrize("cities", CITIES.values(), ids=CITIES)
def test_utf8_is_utf8(read, cities):
    for content in (
        column_of(*cities[:2]),
        json.dumps([{"x": c} for c in cities[:2]], ensure_ascii=False),
    ):
        table = read(content)
        assert (values(table), table.warnings) == (cities[:2], [])


@pytest.mark.parametrize("encoding", CITIES)
def test_another_encoding_is_read_and_named(read, encoding):
    cities = CITIES[encoding]
    table = read(column_of(*cities).encode(encoding))
    assert (values(table), codes(table)) == (cities, ["ambiguous_encoding"])
    assert cities[0] in table.warnings[0].message
    # One word is too little to go by, so the training file's encoding is remembered.
    assert values(read(column_of(cities[1]).encode(encoding), table.columns)) == [cities[1]]
    assert values(read(column_of(cities[1]), table.columns)) == [cities[1]]


@pytest.mark.parametrize("name", ["BMI", "ID3", "MZ", "RIFF", "OTTO"])
def test_a_first_name_that_starts_like_another_format(read, name):
    assert values(read(f"{name},x\n1,é\n")) == ["é"]
    assert len(values(read(f"{name},x\n1,café crème\n".encode("cp1252")))) == 1

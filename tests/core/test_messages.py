import pickle

import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import optnet


class Parcel(optnet.Message):
    table: optnet.FloatArray = np.zeros(0)
    anything: object = None


def test_arrays_are_read_only_and_not_copied():
    table = np.ones((3, 3))
    parcel = Parcel(table=table)
    assert np.shares_memory(parcel.table, table)
    assert table.flags.writeable
    for held in (parcel, pickle.loads(pickle.dumps(Parcel(table=table[:, ::2])))):
        with pytest.raises(ValueError, match="read-only"):
            held.table[0] = 2


def test_fields_are_frozen_and_changes_are_validated():
    with pytest.raises(pydantic.ValidationError):
        Parcel().table = [1]
    with pytest.raises(pydantic.ValidationError):
        Parcel().replace(table="text")


def test_equality_follows_content_and_not_layout():
    table = np.arange(600_000.0).reshape(1000, -1)
    parcel = Parcel(table=table)
    assert parcel == Parcel(table=np.asfortranarray(table))
    assert parcel != parcel.replace(table=table.reshape(-1, 1000))
    assert Parcel(anything=["a,b"]) != Parcel(anything=["a", "b"])


def test_json_is_strict():
    assert Parcel(table=[1, np.nan, np.inf]).to_json()["table"] == [1, None, None]


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | arrays(float, array_shapes()),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["type", "array", "tuple", 1]), inner)
        | st.builds(Parcel, anything=inner)
    ),
    max_leaves=8,
)


@given(values)
def test_any_message_survives_saving(tmp_path, value):
    optnet.save(Parcel(anything=value), tmp_path / "saved.npz")
    restored = optnet.restore(tmp_path / "saved.npz")
    assert repr(restored.anything) == repr(value)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"format": 1, "value": {"type": "os.system", "state": {}}}', "not defined here"),
        ('{"format": 99, "value": 1}', "format version 99"),
    ],
)
def test_a_saved_file_can_name_only_known_types_and_formats(tmp_path, content, complaint):
    np.savez(tmp_path / "saved.npz", json=np.frombuffer(content.encode(), np.uint8))
    with pytest.raises(optnet.InputError, match=complaint):
        optnet.restore(tmp_path / "saved.npz")


def test_a_pickled_array_is_refused(tmp_path):
    np.savez(tmp_path / "saved.npz", np.array([{}]), json=np.frombuffer(b'{"format": 1, "value": 1}', np.uint8))
    with pytest.raises(optnet.InputError, match="allow_pickle"):
        optnet.restore(tmp_path / "saved.npz")


def test_classes_of_one_name_in_two_modules_stay_apart(tmp_path):
    twin = pydantic.create_model("Parcel", __base__=optnet.Message, __module__="tests.core.elsewhere")
    optnet.save([Parcel(), twin()], tmp_path / "saved.npz")
    assert list(map(type, optnet.restore(tmp_path / "saved.npz"))) == [Parcel, twin]

"""Field types for NumPy arrays. A message holds a read-only view, so no call copies its data."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True)
class _ReadOnly:
    dtype: type[np.generic] | None

    def validate(self, value: Any) -> NDArray[Any]:
        try:
            array = np.asarray(value, self.dtype)
        except TypeError as error:
            raise ValueError(str(error)) from None
        if array.flags.writeable:
            array = array.view()
            array.setflags(write=False)
        return array

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        as_list = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist, when_used="json")
        return core_schema.no_info_plain_validator_function(self.validate, serialization=as_list)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": "array"}


Array = Annotated[NDArray[Any], _ReadOnly(None)]
FloatArray = Annotated[NDArray[np.float64], _ReadOnly(np.float64)]
IntArray = Annotated[NDArray[np.int64], _ReadOnly(np.int64)]
BoolArray = Annotated[NDArray[np.bool_], _ReadOnly(np.bool_)]

"""The API's messages. scripts/generate.py writes `_wire.binpb` and their types, `_wire.pyi`.

They live in a private pool, so they suit any protobuf runtime and never clash with a program's own stubs.
"""

from importlib import resources

from google.protobuf import descriptor_pb2, descriptor_pool, duration_pb2, message_factory, timestamp_pb2
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

_pool = descriptor_pool.DescriptorPool()
for _module in (duration_pb2, timestamp_pb2):
    _pool.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)
(_file,) = descriptor_pb2.FileDescriptorSet.FromString((resources.files("sayso") / "_wire.binpb").read_bytes()).file
_pool.AddSerializedFile(_file.SerializeToString())
DESCRIPTOR = _pool.FindFileByName(_file.name)

for _name, _message in DESCRIPTOR.message_types_by_name.items():
    globals()[_name] = message_factory.GetMessageClass(_message)
for _name, _enum in DESCRIPTOR.enum_types_by_name.items():
    globals()[_name] = EnumTypeWrapper(_enum)
    globals().update({value.name: value.number for value in _enum.values})

"""Our declaration of CSI is the official one, and the stubs are made from it."""

import subprocess
import sys

from google.protobuf import descriptor_pb2

from csi_driver.rpc.wire import csi_pb2
from tests.support.tools import ROOT, tool


def facts(file):
    """Everything that reaches the wire, whatever the order of declaration."""

    def of_enums(scope, enums):
        return {(scope, enum.name, value.name, value.number) for enum in enums for value in enum.value}

    def of_messages(scope, messages):
        found = set()
        for message in messages:
            name = f"{scope}.{message.name}"
            found |= {(name,)} | of_enums(name, message.enum_type) | of_messages(name, message.nested_type)
            for field in message.field:
                oneof = message.oneof_decl[field.oneof_index].name if field.HasField("oneof_index") else None
                found.add((name, field.name, field.number, field.type, field.type_name, field.label, oneof))
        return found

    methods = {
        (service.name, rpc.name, rpc.input_type, rpc.output_type, rpc.client_streaming, rpc.server_streaming)
        for service in file.service
        for rpc in service.method
    }
    return methods | of_enums(file.package, file.enum_type) | of_messages(file.package, file.message_type)


def test_descriptors_match_the_official_go_module(tmp_path):
    output = tmp_path / "official"
    protoc = [sys.executable, "-m", "grpc_tools.protoc"]
    subprocess.run([*protoc, f"-I{tool('csi-spec')}", f"-o{output}", "csi.proto"], check=True)
    [official] = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file
    ours = descriptor_pb2.FileDescriptorProto.FromString(csi_pb2.DESCRIPTOR.serialized_pb)
    assert facts(ours) == facts(official)
    assert len(facts(ours)) > 400


def test_the_stubs_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, ROOT / "hack/generate_stubs.py", tmp_path], check=True)
    made = sorted(tmp_path.rglob("*_pb2.py*"))
    assert len(made) == 4
    for path in made:
        assert path.read_text() == (ROOT / path.relative_to(tmp_path)).read_text()

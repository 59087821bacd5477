from ogmm.merging.gates import UniformGate
class EvidenceGate(UniformGate):
    kind="evidence"

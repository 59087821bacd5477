from ogmm.runtime.records import Record
class Profile(Record):
    pass
def measure_profile(expert, graphs):
    return Profile()

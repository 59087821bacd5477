from ogmm.merging.methods.averaging import ensemble as auto
from ogmm.runtime.records import Record as AutoSettings

# Judges the samples of a soak: lines of process, second, resident KiB and descriptors.
#
# The first half is for buffers and caches to fill. The median of the third quarter is then held
# against that of the fourth, so that what one request holds for a moment does not count.

def median: sort | .[length / 2 | floor];
def quarter($n): .[length * ($n - 1) / 4 | floor : length * $n / 4 | floor];
def by_quarter(figure): [quarter(1, 2, 3, 4) | map(figure) | median];

[inputs | split("\t")] | group_by(.[0]) | .[]
| by_quarter(.[2] | tonumber) as $kib
| by_quarter(.[3] | tonumber) as $descriptors
| (if $kib[3] > $kib[2] * 1.03 + 64 or $descriptors[3] > $descriptors[2] + 2
   then "GROWS" else "flat" end) as $verdict
| "\(.[0][0])\t\($verdict)\tKiB \($kib | join(" "))\tdescriptors \($descriptors | join(" "))"

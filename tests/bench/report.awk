# Turns samples (label, unit, target, side, value) into the table.
BEGIN {
    FS = "\t"
}

$4 == "kafka" || $4 == "nats" {
    $4 = "peer"
}

{
    if (!($1 in unit))
        labels[++label_count] = $1
    unit[$1] = $2
    target[$1] = $3
    for (i = ++count[$1, $4]; i > 1 && sorted[$1, $4, i - 1] > $5 + 0; i--)
        sorted[$1, $4, i] = sorted[$1, $4, i - 1]
    sorted[$1, $4, i] = $5 + 0
}

END {
    put("row\tunit\tpeer\trange\tmq\trange\tratio\ttarget\t\tfloor\tover")
    for (n = 1; n <= label_count; n++) {
        label = labels[n]
        times = ratio(label, "mq", "peer")
        put(label FS unit[label] FS figures(label, "peer") FS figures(label, "mq") FS \
            (times ? sprintf("%.2fx", int(times * 100) / 100) : "-") FS target[label] FS \
            verdict(label, times) FS floor_figures(label))
    }
    print_table("llrlrlrrlrr")
}

function median(label, side,    n) {
    n = count[label, side]
    return (sorted[label, side, int((n + 1) / 2)] + sorted[label, side, int(n / 2) + 1]) / 2
}

function number(value) {
    return sprintf(value >= 1000 ? "%.0f" : value >= 10 ? "%.1f" : "%.3f", value)
}

function figures(label, side,    n) {
    if (!(n = count[label, side]))
        return "-" FS
    return number(median(label, side)) FS \
        (n > 1 ? number(sorted[label, side, 1]) "-" number(sorted[label, side, n]) : "")
}

function floor_figures(label,    times) {
    times = ratio(label, "floor", "mq")
    return times ? number(median(label, "floor")) FS sprintf("%.2fx", times) : ""
}

# How many times better the one side is, or 0 if either is missing.
function ratio(label, one, other) {
    one = median(label, one)
    other = median(label, other)
    if (!one || !other)
        return 0
    return unit[label] ~ /\/s$/ ? one / other : other / one
}

# A bound must hold in every run.
function verdict(label, times,    n) {
    if (target[label] ~ /^</ && (n = count[label, "mq"]))
        return sorted[label, "mq", n] < substr(target[label], 2) + 0 ? "met" : "MISSED"
    if (target[label] ~ /x$/ && times)
        return times >= target[label] + 0 ? "met" : "MISSED"
    return ""
}

function put(line,    cells, column) {
    line_count++
    for (column = split(line, cells); column > 0; column--) {
        table[line_count, column] = cells[column]
        if (length(cells[column]) > width[column])
            width[column] = length(cells[column])
    }
}

# `sides` has an l or an r for each column: the side that its text keeps to.
function print_table(sides,    line, column, text) {
    for (line = 1; line <= line_count; line++) {
        text = ""
        for (column = 1; column <= length(sides); column++)
            text = text sprintf("%" (substr(sides, column, 1) == "l" ? "-" : "") width[column] "s  ",
                                table[line, column])
        sub(/ +$/, "", text)
        print text
    }
}

# awk -f compare.awk DIFFERENCES KAFKA MQ
# Prints each field on which two transcripts differ unless DIFFERENCES lists it, and each line of
# that list that was not needed. A transcript has RISE, STEP, REQUEST, PATH and VALUE on each line.

function as_regex(glob) {
    gsub(/[].+?^$(){}\\[]/, "\\\\&", glob)
    gsub(/\*/, ".*", glob)
    return "^(" glob ")$"
}

function is_listed(step, path, theirs, ours,    i) {
    for (i = 1; i <= listed; i++)
        if (step ~ wanted[i, 1] && path ~ wanted[i, 2] && theirs ~ wanted[i, 3] && ours ~ wanted[i, 4])
            return needed[i] = 1
    return 0
}

function value_of(side, field) {
    return (side, field) in values ? values[side, field] : "absent"
}

FNR == 1 { side++ }

side == 1 && /^ / {
    line[++listed] = FNR ":" $0
    for (i = 1; i <= 4; i++)
        wanted[listed, i] = as_regex($i)
}

side > 1 {
    field = $1 " " $2 " " $3 " " $4
    if (!(field in known))
        fields[known[field] = ++count] = field
    # An answer can name a thing twice.
    before = (side, field) in values ? values[side, field] "&" : ""
    values[side, field] = before $5
}

END {
    for (n = 1; n <= count; n++) {
        split(fields[n], part, " ")
        theirs = value_of(2, fields[n])
        ours = value_of(3, fields[n])
        if (theirs != ours && !is_listed(part[2], part[4], theirs, ours))
            print "differs: " part[2], part[3], part[4], "Kafka=" theirs, "mq=" ours
    }
    for (i = 1; i <= listed; i++)
        if (!(i in needed))
            print "needless: line " line[i]
}

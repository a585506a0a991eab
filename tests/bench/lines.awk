# Prints `count` log-like lines of 100 bytes, newline included. Each carries its
# own number, so a record that is lost, repeated or moved changes the text.
BEGIN {
    srand(1)
    verbs = split("GET GET GET POST PUT DELETE", verb)
    nouns = split("orders users carts items search login static health", noun)
    codes = split("200 200 200 200 204 302 404 500", code)
    variants = 9973
    for (i = 0; i < variants; i++) {
        text = sprintf("web%02d 10.%d.%d.%d %s /%s/%d %d %dms trace=", pick(40), pick(255),
                       pick(255), pick(255), verb[pick(verbs)], noun[pick(nouns)], pick(9999),
                       code[pick(codes)], pick(900))
        while (length(text) < 68)
            text = text sprintf("%x", pick(16) - 1)
        variant[i] = text
    }
    for (i = 0; i < count; i++) {
        if (i % 1000 == 0) {
            second = i / 1000
            time = sprintf("2025-01-01T%02d:%02d:%02dZ", second / 3600 % 24, second / 60 % 60,
                           second % 60)
        }
        printf "%s %09d %s\n", time, i, variant[i % variants]
    }
}

function pick(choices) {
    return 1 + int(rand() * choices)
}

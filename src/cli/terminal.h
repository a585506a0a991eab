/* What a terminal can show, and the little that the tools draw on one. */
#pragma once

#include "base/buffer.h"

struct terminal {
    int columns;
    int rows;
    bool unicode;
};

/* Whether `fd` is a terminal that can move its cursor. */
bool terminal_can_draw(int fd);

/* False while this is a job in the background, which must leave the screen alone. */
bool terminal_is_ours(int fd);

/* As it is now. Any thread may call it. */
struct terminal terminal_measure(int fd);

/* `width` cells, of which the part `fraction`, from 0 to 1, is filled. */
void terminal_put_bar(const struct terminal *terminal, struct buffer *out, double fraction,
                      int width);

/* One cell of a bar graph. Only 0 is blank. */
void terminal_put_level(const struct terminal *terminal, struct buffer *out, double fraction);

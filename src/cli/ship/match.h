/* Deciding which file holds each trail's content now, and which files are only copies.
 * It changes no trail, so its findings can be thrown away if the files have moved meanwhile. */
#pragma once

#include "cli/ship/survey.h"

/* Sets each track's `home`, and the last members of each sighting. A file that is left with
 * neither a track nor an original has content that nobody has seen. */
void match_survey(struct survey *survey, const struct tracks *tracks);

/* Whether all of the file is the beginning of the other, by their content alone. */
bool match_is_contained(struct survey *survey, struct sighting *file, struct sighting *other);

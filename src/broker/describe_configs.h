/* Telling clients the settings of topics and of this broker, and where each comes from. */
#pragma once

#include "broker/request.h"

/* Completes the coordinator's answer to CreateTopics with the new topics' settings. */
void describe_created_topics(struct request *request);

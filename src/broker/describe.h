/* The settings that topics have. */
#pragma once

#include "broker/request.h"

/* Completes the coordinator's answer to CreateTopics with them. */
void describe_created_topics(struct request *request);

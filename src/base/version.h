#pragma once

#define MQ_VERSION "0.1.0"

/* sync.h - the operation that brings a running node to its image and overlays, or checks it against them. */
#pragma once

#include "headnode/ops/stages.h"

stage_fn stage_sync;

method_fn method_node_sync, method_sync_stage, method_sync_result, method_image_delta, method_pack_gather;

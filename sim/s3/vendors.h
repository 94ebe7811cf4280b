#pragma once

#include "sim/model.h"

// The stores that speak S3 in their own way, as presets of the S3 dialect's options.

namespace tidegate::sim::s3 {

void BeOss(ModelOptions& options);
void BeCos(ModelOptions& options);
void BeTos(ModelOptions& options);
void BeR2(ModelOptions& options);
void BeMinio(ModelOptions& options);

}  // namespace tidegate::sim::s3

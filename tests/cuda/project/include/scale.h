#pragma once

void scale(int *values, int n);

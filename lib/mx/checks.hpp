// What the MX functions require of their inputs. Each throws ArgumentError.
#pragma once

#include <roller/mx.hpp>

namespace roller::mx {

void checkFormat(Format format);
/// Its fields are public, so they may have stopped agreeing.
void checkMatrix(const Matrix& matrix);
void checkView(const View& view);

} // namespace roller::mx

// A gateway's side of toolgate: list a user's tools for the model, and run the call that it picks.
//
//	TOOLGATE_URL=http://127.0.0.1:8400 USER_TOKEN=... go run . TOOL ARGUMENTS
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"time"
)

// Error is toolgate's error object. Its message is safe to show to a model.
type Error struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Toolgate is one user's view of the service.
type Toolgate struct {
	URL, Token string
}

// reply keeps tools and results as raw JSON, since a float64 would round a long id.
type reply struct {
	Tools  []json.RawMessage `json:"tools"`
	Result json.RawMessage   `json:"result"`
	Error  *Error            `json:"error"`
}

// Tools lists what this user may call, as the `tools` of an OpenAI request.
func (t Toolgate) Tools(ctx context.Context) ([]json.RawMessage, error) {
	answer, err := t.send(ctx, http.MethodGet, "/v1/tools?format=openai", nil)
	return answer.Tools, err
}

// Invoke runs one tool with the arguments as the model wrote them.
func (t Toolgate) Invoke(ctx context.Context, name, arguments string) (json.RawMessage, error) {
	body, err := json.Marshal(map[string]json.RawMessage{"arguments": json.RawMessage(arguments)})
	if err != nil {
		return nil, &Error{Code: "invalid_arguments", Message: "the arguments are not JSON"}
	}
	path := "/v1/tools/" + url.PathEscape(name) + "/invoke"
	answer, err := t.send(ctx, http.MethodPost, path, bytes.NewReader(body))
	return answer.Result, err
}

func (t Toolgate) send(ctx context.Context, method, path string, body io.Reader) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, t.URL+path, body)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Authorization", "Bearer "+t.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	var answer reply
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return reply{}, fmt.Errorf("toolgate answered %s: %w", response.Status, err)
	}
	if answer.Error != nil {
		return reply{}, answer.Error
	}
	return answer, nil
}

// toolMessage is what the model reads next. A refusal goes to it too, so that it can correct
// itself; only a login that has ended is the gateway's own business.
func toolMessage(ctx context.Context, t Toolgate, name, arguments string) ([]byte, error) {
	result, err := t.Invoke(ctx, name, arguments)
	var refusal *Error
	if errors.As(err, &refusal) && refusal.Code != "unauthenticated" {
		return json.Marshal(map[string]*Error{"error": refusal})
	}
	return result, err
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: gateway TOOL ARGUMENTS")
	}
	// Cancelling the context closes the connection, which cancels the call upstream.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	toolgate := Toolgate{URL: os.Getenv("TOOLGATE_URL"), Token: os.Getenv("USER_TOKEN")}

	tools, err := toolgate.Tools(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("tools for the model:", len(tools))

	// The command line stands in for the model's tool call.
	message, err := toolMessage(ctx, toolgate, os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(message))
}
